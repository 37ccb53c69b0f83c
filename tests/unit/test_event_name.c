// perf's names for events.
#include <string.h>

#include "base/number.h"
#include "perfabi/event_name.h"
#include "support/unit.h"

static struct perf_event_attr parse(const char *name, const char *expected_tracepoint)
{
	struct perf_event_attr attr = {0};
	char tracepoint[EVENT_NAME_BYTES];

	assert_true(event_name_parse(name, &attr, tracepoint, NULL));
	assert_string_equal(tracepoint, expected_tracepoint);
	return attr;
}

static void names_select_what_they_do_in_perf(void **state __attribute__((unused)))
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{"page-faults", 1, 2},
		{"cs", 1, 3},
		{"cycles", 0, 0},
		{"branch-misses", 0, 5},
		{"LLC-load-misses", 3, 0x10002},
		{"L1-dcache-stores", 3, 0x100},
		{"branch-loads", 3, 5},
		{"r1a8", 4, 0x1a8},
		{"ref-cycles", 0, 9},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct perf_event_attr attr = parse(cases[i].name, "");

		assert_int_equal(attr.type, cases[i].type);
		assert_int_equal(attr.config, cases[i].config);
	}
	assert_string_equal(event_name_of(1, 2), "page-faults");
	assert_null(event_name_of(1, PERF_COUNT_SW_DUMMY));
	assert_null(event_name_of(0, 1000));
}

static void modifiers_choose_modes(void **state __attribute__((unused)))
{
	struct perf_event_attr user = parse("cycles:upp", ""),
			       kernel = parse("sched:sched_wakeup:k", "sched/sched_wakeup");

	assert_true(user.exclude_kernel && !user.exclude_user && user.precise_ip == 2);
	assert_true(kernel.exclude_user && !kernel.exclude_kernel && kernel.type == PERF_TYPE_TRACEPOINT);
}

static void bad_names_are_refused(void **state __attribute__((unused)))
{
	static const char *const names[] = {"",           ":",       "cycels",   "cycels:u",
					    "cycles:x",   "cycles:", "../..:id", "a:b/c",
					    "LLC-loads-", "r",       "sched:"};
	char long_name[1000] = {0}, tracepoint[EVENT_NAME_BYTES];
	struct perf_event_attr attr = {0};
	struct error err;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		assert_false(event_name_parse(names[i], &attr, tracepoint, &err));
		assert_non_null(strstr(err.message, names[i]));
	}
	memset(long_name, 'a', sizeof(long_name) - 1);
	assert_false(event_name_parse(long_name, &attr, tracepoint, &err));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_select_what_they_do_in_perf),
		cmocka_unit_test(modifiers_choose_modes),
		cmocka_unit_test(bad_names_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
