// Has the BPF programs walk interpreters' frames, from the moment that a process is seen to run one.
// If the kernel refuses that walk, the recording goes on without it.
#pragma once

#include "runtimes/interpreter.h"
#include "sources/bpf/loader.h"

// Loads nothing yet. `programs` must outlive the result.
struct bpf_interpreters *bpf_interpreters_new(struct programs *programs, const struct stack_options *options);
void bpf_interpreters_free(struct bpf_interpreters *interpreters);

// Loads the walk now, for a command that is likely to need it from its start.
void bpf_interpreters_expect(struct bpf_interpreters *interpreters);
// Whether the walk was loaded so, and no process has had an interpreter since.
bool bpf_interpreters_are_awaited(const struct bpf_interpreters *interpreters);

// Does nothing without an interpreter that dwell can read.
void bpf_interpreters_add(struct bpf_interpreters *interpreters, int32_t pid,
			  struct loaded_interpreter loaded);
// For a process that has ended.
void bpf_interpreters_remove(struct bpf_interpreters *interpreters, int32_t pid);
// What the user should know, or NULL.
const char *bpf_interpreters_problem(const struct bpf_interpreters *interpreters);

// Takes a RECORD_CODE.
void bpf_interpreters_take_code(struct bpf_interpreters *interpreters, const void *record);
// The frames of a RECORD_INTERPRETED. Valid until the next call.
const struct interpreted_stack *bpf_interpreters_name_stack(struct bpf_interpreters *interpreters,
							    const void *record);
