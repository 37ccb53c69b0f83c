// Turns the BPF programs' records into events.
#pragma once

#include "base/vector.h"
#include "model/options.h"
#include "sources/bpf/interpreters.h"
#include "sources/bpf/recursion_misses.h"
#include "sources/bpf/thread_tracker.h"
#include "sources/procfs_sampler.h"

// The pages of one copy, gathered until the record that they belong to comes.
struct gathering {
	int32_t tid;
	uint64_t time_ns; // 0 where the slot is free.
	VECTOR(struct stack_piece) pieces;
	VECTOR(uint8_t) bytes;
	VECTOR(uint8_t) interpreted; // A struct interpreted_stack, or empty.
	struct task_stack suspended_task;
};

// Set `options`, `tracker.sink`, `sampler`, `misses` and `interpreters`, and zero the rest. Events are not in
// time order.
struct decoder {
	const struct record_options *options;
	struct thread_tracker tracker;
	struct procfs_sampler *sampler;
	struct recursion_misses misses;
	struct bpf_interpreters *interpreters;
	VECTOR(struct gathering) gatherings;
	struct id_map execs;              // By TID: the RECORD_EXEC_BEGUN of its last exec.
	struct id_map last_syscalls;      // By TID: when the last call that was emitted began.
	uint64_t latest_ns;               // Of the last record from the ring.
	uint64_t wait_bytes, wait_stacks; // What waits and their wakers have cost so far.
};

void decoder_free(struct decoder *decoder);

void decode_ring_record(struct decoder *decoder, const void *record);
// Copies a swept thread's stack from outside. With `at_end`, also reports a slow call that it is still in.
void decode_sleeper(struct decoder *decoder, const struct sleeper_record *record, bool at_end);
