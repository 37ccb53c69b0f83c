// Finds the process on the other side of a pipe or a file lock, among the descriptors in /proc.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wanted_descriptor {
	const char *link; // What it leads to, as "pipe:[1234]" or a path.
	int access;       // S_IRUSR or S_IWUSR, or 0 for either.

	// For a lock, that it holds one which conflicts with this request.
	enum { NO_LOCK, FLOCK_LOCK, RANGE_LOCK } lock;
	bool is_shared;
	uint64_t first_byte, last_byte;
};

struct process_descriptor {
	int32_t pid, fd; // The PID is 0 for none.
};

bool descriptor_matches(struct process_descriptor descriptor, const struct wanted_descriptor *wanted);
// Looks through the relatives of `waiter` first, and gives up at the deadline.
struct process_descriptor descriptor_search(int32_t waiter, const struct wanted_descriptor *wanted,
					    uint64_t deadline_ns);

// Whether the text of a descriptor's fdinfo shows such a lock.
bool fdinfo_has_conflicting_lock(const char *text, const struct wanted_descriptor *wanted);
