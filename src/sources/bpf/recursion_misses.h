// Follows how often the kernel has skipped the BPF programs. It does not start a program on a CPU where that
// program is running already, and from Linux 7 a task can be preempted inside one.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum skipped_hook { SKIPPED_CALL_ENTRY, SKIPPED_CALL_EXIT, SKIPPED_OTHER, SKIPPED_HOOKS };

// Set `read` and `context`, and zero the rest.
struct recursion_misses {
	// Gives the kernel's counts, which are for the whole machine, and returns the time after reading
	// them.
	uint64_t (*read)(void *context, uint64_t counts[SKIPPED_HOOKS]);
	void *context;
	uint64_t counts[SKIPPED_HOOKS];
	uint64_t rose_ns[SKIPPED_HOOKS]; // When each was last seen to have risen.
	uint64_t read_ns;
};

void recursion_misses_update(struct recursion_misses *misses);
// Whether what looks like one call may be the entry of one and the exit of a later one.
bool recursion_misses_may_join_calls(struct recursion_misses *misses, uint64_t entry_ns, uint64_t exit_ns);
// What the user should know so far, or NULL.
const char *recursion_misses_note(const struct recursion_misses *misses, enum skipped_hook hook);
