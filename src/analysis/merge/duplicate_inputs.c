// Compares two profiles, using only what stays the same when a perf.data is imported or read on another
// machine.
#include "analysis/merge/duplicate_inputs.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static bool have_same_text(const struct profile *a, string_id left, const struct profile *b, string_id right)
{
	return strcmp(catalog_text(a->catalog, left), catalog_text(b->catalog, right)) == 0;
}

static bool have_same_counters(const struct profile *a, const struct profile *b)
{
	if (a->info.counters.count != b->info.counters.count)
		return false;
	for (size_t i = 0; i < a->info.counters.count; i++) {
		struct counter left = a->info.counters.items[i], right = b->info.counters.items[i];

		if (left.samples != right.samples || !have_same_text(a, left.name, b, right.name))
			return false;
	}
	return true;
}

// The innermost user address. Unlike callers and names, it does not depend on which binaries could be found.
static uint64_t user_address(const struct catalog *catalog, stack_id stack)
{
	for (; stack; stack = catalog->stacks.items[stack].caller) {
		struct frame_key key = catalog->frames.items[catalog->stacks.items[stack].frame].key;

		if (key.kind != FRAME_KERNEL)
			return key.kind == FRAME_USER || key.kind == FRAME_JIT ? key.address : 0;
	}
	return 0;
}

// A weighted sum, so that it is the same whether or not samples were added up as they were read.
static uint64_t fingerprint(const struct profile *profile)
{
	uint64_t sum = 0;

	vector_for_each (interval, &profile->intervals) {
		const struct thread *thread = &profile->threads.items[interval->thread];
		uint64_t key[] = {thread->pid, thread->tid, interval->counter, interval->state,
				  user_address(profile->catalog, interval->stack)};

		sum += interval->weight * (XXH3_64bits(key, sizeof(key)) | 1);
	}
	return sum;
}

bool is_duplicate_input(const struct profile *a, const struct profile *b)
{
	const struct profile_info *left = &a->info, *right = &b->info;

	if (left->start_unix_ns != right->start_unix_ns || left->start_ns != right->start_ns ||
	    left->end_ns != right->end_ns || left->stacks != right->stacks)
		return false;
	if (left->start_unix_ns)
		return true;
	// Most of perf's files lack the time of day, and some have no times at all.
	return profile_is_perf_data(a) && profile_is_perf_data(b) &&
	       have_same_text(a, left->host, b, right->host) &&
	       have_same_text(a, left->command, b, right->command) && have_same_counters(a, b) &&
	       fingerprint(a) == fingerprint(b);
}
