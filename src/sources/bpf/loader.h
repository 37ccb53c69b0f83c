// Loads the BPF programs and attaches them. Nothing outlives dwell's descriptors, even if it is killed.
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vector.h"
#include "model/options.h"
#include "sources/bpf/records.h"
#include "sources/bpf/recursion_misses.h"

// They follow no thread until `start_ns` is set.
struct programs *programs_open(const struct record_options *options, struct error *err);
void programs_free(struct programs *programs);
DEFINE_AUTO(programs)

volatile struct controls *programs_controls(struct programs *programs);
const volatile struct tallies *programs_tallies(const struct programs *programs);
int programs_ring_fd(const struct programs *programs);
int programs_threads_fd(const struct programs *programs);

// As recursion_misses.read.
uint64_t programs_read_misses(void *programs, uint64_t counts[SKIPPED_HOOKS]);
struct bpf_object;

// Loads another build of the programs: see variant.h. `prepare` may size its own maps. NULL if it is refused.
struct bpf_object *programs_load_variant(struct programs *programs, const void *elf, size_t size,
					 const char *function, void (*prepare)(struct bpf_object *variant));
// Takes over the variant, and runs its programs in place of their namesakes. On failure, samples are missing.
bool programs_switch_to(struct programs *programs, struct bpf_object *variant, struct error *err);

void programs_enable_counters(struct programs *programs, bool enabled);
void programs_follow_cpus(struct programs *programs);
bool programs_add_target(struct programs *programs, int32_t pid, struct error *err);
// The process has ended, so its PID may come to mean another.
void programs_forget_target(struct programs *programs, int32_t pid);
// A `top` of 0 forgets it.
void programs_set_stack_top(struct programs *programs, int32_t tid, uint64_t top);

typedef VECTOR(char) sweep_bytes;

// Replaces `out` with a struct thread_record or a struct sleeper_record for each followed thread.
bool programs_sweep(struct programs *programs, enum sweep_kind kind, sweep_bytes *out, struct error *err);
