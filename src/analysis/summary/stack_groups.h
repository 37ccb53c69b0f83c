// Takes together the threads of a snapshot that are all doing the same thing.
#pragma once

#include "model/catalog.h"

struct stack_group_key {
	stack_id stack;
	char state;
	uint64_t lock_address;
	const char *syscall; // Compared by address.
	target_id target;
	bool stands_alone; // As a thread in a deadlock does. These come first.
};

struct stack_group_member {
	uint32_t index; // Into the keys.
	uint32_t group;
	bool stands_alone;
};

// One member for each key, with those of a group in a row, and groups in the order of their first keys.
// The caller frees them.
struct stack_group_member *group_by_stack(const struct stack_group_key *keys, size_t count);
