// Live PT and LBR set-up, against a fake sysfs tree and a fake kernel that hands out memory files as events.
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "sources/perf/hardware_stacks.h"
#include "support/fake_pmu.h"
#include "support/unit.h"

struct opened {
	struct perf_event_attr attr;
	int task, cpu, group_fd, fd, output_fd;
};

static struct opened opened[8];
static size_t opened_count;
static int refusal;

long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
	va_list arguments;

	errno = number == SYS_perf_event_open ? refusal : ENOSYS;
	if (errno)
		return -1;

	struct opened *event = &opened[opened_count++];

	va_start(arguments, number);
	*event = (struct opened){.attr = *va_arg(arguments, struct perf_event_attr *), .output_fd = -1};
	event->task = va_arg(arguments, int);
	event->cpu = va_arg(arguments, int);
	event->group_fd = va_arg(arguments, int);
	va_end(arguments);
	event->fd = memfd_create("event", 0);
	assert_int_equal(ftruncate(event->fd, 1 << 20), 0);
	return event->fd;
}

int ioctl(int fd, unsigned long request, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
	va_list arguments;

	va_start(arguments, request);
	int argument = va_arg(arguments, int);
	va_end(arguments);
	for (struct opened *event = opened; event < opened + opened_count; event++) {
		if (event->fd == fd && request == PERF_EVENT_IOC_SET_OUTPUT)
			event->output_fd = argument;
	}
	return 0;
}

static struct perf_event_attr sampler_attr(const struct branches *branches)
{
	struct perf_event_attr attr = {.size = sizeof(attr),
				       .type = PERF_TYPE_SOFTWARE,
				       .sample_period = NS_PER_MS,
				       .sample_type = PERF_SAMPLE_STACK_USER,
				       .sample_stack_user = 65528,
				       .inherit = true,
				       .disabled = true,
				       .enable_on_exec = true,
				       .use_clockid = true,
				       .clockid = CLOCK_MONOTONIC};

	branches_configure(branches, 999, &attr);
	return attr;
}

static void open_on(struct branches *branches, int task, int cpu)
{
	struct perf_event_attr attr = sampler_attr(branches);

	assert_true(branches_open(branches, &attr, (struct counter_scope){.task = task, .cpu = cpu}, NULL) >=
		    0);
}

static struct branches *new_pt(const char *pmus)
{
	if (!HAVE_PT)
		skip();
	opened_count = 0;
	return branches_new(CALL_GRAPH_PT, pmus, NULL);
}

static void missing_hardware_is_explained(void **pmus)
{
	struct error err;

	assert_true(branches_available(CALL_GRAPH_AUTO, *pmus, &err));
	assert_null(branches_new(CALL_GRAPH_PT, *pmus, &err));
	assert_non_null(strstr(err.message, HAVE_PT ? "has no Intel PT" : "built without Intel PT"));
	assert_false(branches_available(CALL_GRAPH_LBR, *pmus, &err));
	assert_non_null(strstr(err.message, "has no last branch records"));

	fake_pmu_write(*pmus, "cpu/caps/branches", "16\n");
	assert_false(branches_available(CALL_GRAPH_LBR, *pmus, &err));
	assert_non_null(strstr(err.message, "cannot follow calls"));
}

static void the_trace_leads_the_sampler_s_group(void **pmus)
{
	fake_pmu_add_pt(*pmus);

	AUTO(branches) struct branches *branches = new_pt(*pmus);
	const struct opened *leader = &opened[0], *sampler = &opened[1];

	open_on(branches, 100, 1);
	assert_int_equal(leader->attr.type, 11);
	assert_int_equal(leader->attr.config, 1 | 1 << 9 | 1 << 10 | 1 << 13 | 3 << 14);
	assert_true(leader->attr.exclude_kernel && leader->attr.inherit && leader->attr.enable_on_exec);
	assert_true(leader->attr.use_clockid && leader->attr.clockid == CLOCK_MONOTONIC);
	assert_true(leader->task == 100 && leader->cpu == 1 && leader->group_fd == -1);
	assert_true(sampler->task == 100 && sampler->cpu == 1 && sampler->group_fd == leader->fd);
	assert_true(sampler->attr.type == PERF_TYPE_HARDWARE && sampler->attr.freq &&
		    sampler->attr.sample_freq == 999);
	assert_int_equal(sampler->attr.sample_type, PERF_SAMPLE_STACK_USER | PERF_SAMPLE_AUX);
	assert_in_range(sampler->attr.aux_sample_size + sampler->attr.sample_stack_user, 32 << 10, 63 << 10);

	struct perf_event_mmap_page control;

	assert_int_equal(pread(leader->fd, &control, sizeof(control), 0), sizeof(control));
	assert_true(control.aux_offset && control.aux_size >= sampler->attr.aux_sample_size);
}

static void a_cpu_s_threads_share_one_trace_buffer(void **pmus)
{
	fake_pmu_add_pt(*pmus);

	AUTO(branches) struct branches *branches = new_pt(*pmus);

	open_on(branches, 100, 0);
	open_on(branches, 100, 1);
	open_on(branches, 101, 1);
	assert_int_equal(opened[2].output_fd, -1);
	assert_int_equal(opened[4].output_fd, opened[2].fd);
}

static void only_what_the_pmu_offers_is_asked_for(void **pmus)
{
	fake_pmu_add_pt(*pmus);
	fake_pmu_write(*pmus, "intel_pt/caps/mtc_periods", "240\n");

	AUTO(branches) struct branches *slower = new_pt(*pmus);

	open_on(slower, 100, 0);
	assert_int_equal(opened[0].attr.config >> 14, 6);
	fake_pmu_write(*pmus, "intel_pt/caps/mtc", "0\n");

	AUTO(branches) struct branches *without = new_pt(*pmus);

	open_on(without, 100, 0);
	assert_int_equal(opened[0].attr.config, 1 | 1 << 10 | 1 << 13);
}

static void a_busy_tracer_is_explained(void **pmus)
{
	fake_pmu_add_pt(*pmus);

	AUTO(branches) struct branches *branches = new_pt(*pmus);
	struct perf_event_attr attr = sampler_attr(branches);
	struct error err;

	refusal = EBUSY;
	assert_int_equal(branches_open(branches, &attr, (struct counter_scope){.task = 100}, &err), -1);
	refusal = 0;
	assert_non_null(strstr(err.message, "another program is using Intel PT"));
}

static void a_thread_that_inherited_the_tracer_is_no_error(void **pmus)
{
	fake_pmu_add_pt(*pmus);

	AUTO(branches) struct branches *branches = new_pt(*pmus);
	struct perf_event_attr attr = sampler_attr(branches);
	struct counter_scope late = {.task = 101, .may_inherit = true};
	struct error err;

	refusal = EBUSY;
	assert_int_equal(branches_open(branches, &attr, late, &err), BRANCHES_INHERITED);
	refusal = EMFILE;
	assert_int_equal(branches_open(branches, &attr, late, &err), -1);
	refusal = 0;
}

static void raw_events_use_the_pmu_of_each_kind_of_core(void **pmus)
{
	assert_int_equal(core_pmu_type(*pmus, 0), PERF_TYPE_RAW);
	fake_pmu_write(*pmus, "cpu_core/type", "4\n");
	fake_pmu_write(*pmus, "cpu_core/cpus", "1-3,8\n");
	fake_pmu_write(*pmus, "cpu_atom/type", "10\n");
	fake_pmu_write(*pmus, "cpu_atom/cpus", "4-7\n");
	fake_pmu_write(*pmus, "cpu_lowpower/type", "11\n");
	fake_pmu_write(*pmus, "cpu_lowpower/cpus", "\n");
	fake_pmu_write(*pmus, "uncore_imc/type", "12\n");
	fake_pmu_write(*pmus, "uncore_imc/cpumask", "0,4\n");
	assert_int_equal(core_pmu_type(*pmus, 0), PERF_TYPE_RAW);
	assert_int_equal(core_pmu_type(*pmus, 4), 10);
	assert_int_equal(core_pmu_type(*pmus, 8), 4);
}

static void lbr_follows_user_calls_on_a_hybrid_processor(void **pmus)
{
	fake_pmu_write(*pmus, "cpu_core/caps/branches", "32\n");
	fake_pmu_write(*pmus, "cpu_core/caps/pmu_name", "alderlake_hybrid\n");

	AUTO(branches) struct branches *branches = branches_new(CALL_GRAPH_LBR, *pmus, NULL);
	uint64_t wanted = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;

	opened_count = 0;
	open_on(branches, 100, 0);
	assert_int_equal(opened_count, 1);
	assert_int_equal(opened[0].attr.sample_type, PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK);
	assert_int_equal(opened[0].attr.branch_sample_type & wanted, wanted);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PMU_TEST(missing_hardware_is_explained),
		PMU_TEST(the_trace_leads_the_sampler_s_group),
		PMU_TEST(a_cpu_s_threads_share_one_trace_buffer),
		PMU_TEST(only_what_the_pmu_offers_is_asked_for),
		PMU_TEST(a_busy_tracer_is_explained),
		PMU_TEST(a_thread_that_inherited_the_tracer_is_no_error),
		PMU_TEST(raw_events_use_the_pmu_of_each_kind_of_core),
		PMU_TEST(lbr_follows_user_calls_on_a_hybrid_processor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
