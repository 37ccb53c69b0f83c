// What dwell concludes when the kernel reports that it has skipped the BPF programs.
#include "sources/bpf/recursion_misses.h"

#include <string.h>

#include "support/unit.h"

struct kernel {
	uint64_t now_ns, counts[SKIPPED_HOOKS];
};

static uint64_t read_counts(void *context, uint64_t counts[SKIPPED_HOOKS])
{
	struct kernel *kernel = context;

	memcpy(counts, kernel->counts, sizeof(kernel->counts));
	return kernel->now_ns;
}

static void a_call_is_not_paired_across_a_skipped_exit_and_entry(void **state)
{
	struct kernel kernel = {.now_ns = 20};
	struct recursion_misses misses = {.read = read_counts, .context = &kernel};

	(void)state;
	assert_false(recursion_misses_may_join_calls(&misses, 10, 15));
	kernel = (struct kernel){40, {[SKIPPED_CALL_EXIT] = 1}};
	assert_false(recursion_misses_may_join_calls(&misses, 10, 30));
	// The counts are read afresh for a call that ended after they last were.
	kernel = (struct kernel){60, {[SKIPPED_CALL_ENTRY] = 1, [SKIPPED_CALL_EXIT] = 1}};
	assert_true(recursion_misses_may_join_calls(&misses, 10, 50));
	kernel.now_ns = 90;
	assert_false(recursion_misses_may_join_calls(&misses, 70, 80));
}

static void any_skipped_run_is_declared(void **state)
{
	struct kernel kernel = {10, {[SKIPPED_OTHER] = 3}};
	struct recursion_misses misses = {.read = read_counts, .context = &kernel};

	(void)state;
	recursion_misses_update(&misses);
	assert_non_null(strstr(recursion_misses_note(&misses, SKIPPED_OTHER), "new threads"));
	assert_null(recursion_misses_note(&misses, SKIPPED_CALL_ENTRY));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_is_not_paired_across_a_skipped_exit_and_entry),
		cmocka_unit_test(any_skipped_run_is_declared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
