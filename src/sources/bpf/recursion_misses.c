// Works out what skipped runs of the BPF programs may have cost.
#include "sources/bpf/recursion_misses.h"

#include <stddef.h>

void recursion_misses_update(struct recursion_misses *misses)
{
	uint64_t counts[SKIPPED_HOOKS] = {0};

	misses->read_ns = misses->read(misses->context, counts);
	for (enum skipped_hook hook = 0; hook < SKIPPED_HOOKS; hook++) {
		if (counts[hook] > misses->counts[hook]) {
			misses->counts[hook] = counts[hook];
			misses->rose_ns[hook] = misses->read_ns;
		}
	}
}

// That takes a skipped exit and then a skipped entry. After either alone, the next entry starts afresh.
bool recursion_misses_may_join_calls(struct recursion_misses *misses, uint64_t entry_ns, uint64_t exit_ns)
{
	if (exit_ns >= misses->read_ns)
		recursion_misses_update(misses);
	return misses->rose_ns[SKIPPED_CALL_ENTRY] >= entry_ns &&
	       misses->rose_ns[SKIPPED_CALL_EXIT] >= entry_ns;
}

const char *recursion_misses_note(const struct recursion_misses *misses, enum skipped_hook hook)
{
	if (!misses->counts[hook])
		return NULL;
	if (hook == SKIPPED_OTHER)
		return "The kernel skipped some runs of dwell's BPF programs, so a few samples or new "
		       "threads may be missing.";
	return "The kernel skipped dwell's BPF programs for some system calls, so a few slow calls or "
	       "deferred stacks may be missing.";
}
