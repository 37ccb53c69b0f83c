// Numbers equal keys, and sorts by that number.
#include "analysis/summary/stack_groups.h"

#include "base/number.h"

static int compare_members(const void *left, const void *right)
{
	const struct stack_group_member *a = left, *b = right;

	return COMPARE(b->stands_alone, a->stands_alone) ?: COMPARE(a->group, b->group) ?: COMPARE(a->index, b->index);
}

struct stack_group_member *group_by_stack(const struct stack_group_key *keys, size_t count)
{
	struct stack_group_member *members = allocate(count, sizeof(*members));
	AUTO(intern_table) struct intern_table groups = {0};

	for (uint32_t i = 0; i < count; i++) {
		uint64_t key[] = {keys[i].stack,        (unsigned char)keys[i].state,
				  keys[i].lock_address, (uintptr_t)keys[i].syscall,
				  keys[i].target,       keys[i].stands_alone ? i + 1 : 0};

		members[i] = (struct stack_group_member){i, intern(&groups, key, sizeof(key)),
							 keys[i].stands_alone};
	}
	qsort(members, count, sizeof(*members), compare_members);
	return members;
}
