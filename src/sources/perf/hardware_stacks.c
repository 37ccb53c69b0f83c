// Sets up live call stacks from the processor's branch hardware: Intel PT and LBR.
#include "sources/perf/hardware_stacks.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/number.h"
#include "os/tsc_clock.h"
#include "pt/sample_stacks.h"
#include "sources/perf/branch_pmu.h"
#include "sources/pt_function_bounds.h"

enum {
	// Of trace in each sample: a few of the 2 KB periods at which decoding can start.
	WINDOW_BYTES = 8 << 10,
	TRACE_RING_BYTES = 4 * WINDOW_BYTES, // Only the newest window is ever read.
					     // A record holds 64 KB, and the kernel would cut the window to
					     // make room for the copy.
	COPY_BYTES_MAX = (64 << 10) - WINDOW_BYTES - (2 << 10),
	CONTROL_PAGES = 2,
	TSC_SHIFT = 28, // The multiplier then fits 32 bits for any counter above 63 MHz.
			// A reading is good to about 0.1 us, so the first rate is right to 1 part in 20,000.
			// It is measured again often, as NTP may change the clock's rate by 1 part in 2,000.
	FIRST_CALIBRATION_US = 2000,
	CALIBRATION_INTERVAL_MS = 50,
};

// The trace of one CPU, which all its trace events write. Samples copy from it; we never read it.
struct trace_ring {
	int cpu, fd;
	void *control, *trace;
};

struct branches {
	enum call_graph kind;
	struct trace_pmu pmu;
	VECTOR(int) leaders;
	VECTOR(struct trace_ring) rings;
	struct clock_reading calibrated;
	struct pt_stacks_options options;
	struct pt_stacks *stacks;
};

static bool read_pmu(enum call_graph kind, const char *pmu_folder, struct trace_pmu *pmu, struct error *err)
{
	if (kind == CALL_GRAPH_PT)
		return pt_stacks_available(err) && trace_pmu_read(pmu_folder, pmu, err);
	return kind != CALL_GRAPH_LBR || lbr_pmu_check(pmu_folder, err);
}

bool branches_available(enum call_graph kind, const char *pmu_folder, struct error *err)
{
	struct trace_pmu pmu;

	return read_pmu(kind, pmu_folder, &pmu, err);
}

struct branches *branches_new(enum call_graph kind, const char *pmu_folder, struct error *err)
{
	AUTO(branches) struct branches *branches = NEW(struct branches);

	branches->kind = kind;
	return read_pmu(kind, pmu_folder, &branches->pmu, err) ? TAKE(branches) : NULL;
}

static size_t control_bytes(void)
{
	return (size_t)CONTROL_PAGES * getpagesize();
}

void branches_free(struct branches *branches)
{
	if (!branches)
		return;
	pt_stacks_free(branches->stacks);
	vector_for_each (ring, &branches->rings) {
		munmap(ring->trace, TRACE_RING_BYTES);
		munmap(ring->control, control_bytes());
	}
	vector_for_each (fd, &branches->leaders)
		close(*fd);
	vector_free(&branches->rings);
	vector_free(&branches->leaders);
	free(branches);
}

void branches_configure(const struct branches *branches, uint32_t frequency_hz, struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_HARDWARE;
	attr->config = PERF_COUNT_HW_CPU_CYCLES;
	// A frequency that is there already has been cut to the kernel's limit.
	attr->sample_freq = attr->freq ? MIN(attr->sample_freq, frequency_hz) : frequency_hz;
	attr->freq = true;
	attr->exclude_guest = true;
	attr->sample_stack_user = MIN(attr->sample_stack_user, COPY_BYTES_MAX);
	if (branches->kind == CALL_GRAPH_PT) {
		attr->sample_type |= PERF_SAMPLE_AUX;
		attr->aux_sample_size = WINDOW_BYTES;
		return;
	}
	attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
				   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
}

// The kernel's own frames come from its callchain, so its code need not be traced or read.
static struct perf_event_attr describe_leader(const struct trace_pmu *pmu,
					      const struct perf_event_attr *thread)
{
	return (struct perf_event_attr){.size = sizeof(*thread),
					.type = pmu->type,
					.config = pmu->config,
					.disabled = thread->disabled,
					.enable_on_exec = thread->enable_on_exec,
					.inherit = thread->inherit,
					.exclude_kernel = true,
					.exclude_hv = true,
					.exclude_guest = true,
					.use_clockid = thread->use_clockid,
					.clockid = thread->clockid};
}

static bool fail_to_map(int cpu, struct error *err)
{
	bool is_over_limit = errno == EPERM || errno == ENOMEM;

	error_set_errno(err, "mapping the Intel PT buffer of CPU %d", cpu);
	if (is_over_limit)
		error_advise(err,
			     "raise `ulimit -l` or kernel.perf_event_mlock_kb, or use a smaller --buffer");
	return false;
}

static bool connect_ring(struct branches *branches, int cpu, int fd, struct error *err)
{
	vector_for_each (ring, &branches->rings)
		if (ring->cpu == cpu)
			return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ||
			       fail_errno(err, "sharing the Intel PT buffer of CPU %d", cpu);

	struct perf_event_mmap_page *control =
		mmap(NULL, control_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (control == MAP_FAILED)
		return fail_to_map(cpu, err);
	control->aux_offset = control_bytes();
	control->aux_size = TRACE_RING_BYTES;

	// Mapping it read-only is what has the processor overwrite the oldest trace, rather than stop.
	void *trace = mmap(NULL, TRACE_RING_BYTES, PROT_READ, MAP_SHARED, fd, (off_t)control_bytes());

	if (trace == MAP_FAILED) {
		fail_to_map(cpu, err);
		munmap(control, control_bytes());
		return false;
	}
	vector_push(&branches->rings, (struct trace_ring){cpu, fd, control, trace});
	return true;
}

int branches_open(struct branches *branches, const struct perf_event_attr *attr, struct counter_scope scope,
		  struct error *err)
{
	if (branches->kind == CALL_GRAPH_LBR)
		return counter_open("cycles, with LBR call stacks", attr, scope, err);

	struct perf_event_attr leader_attr = describe_leader(&branches->pmu, attr);
	AUTO_CLOSE int leader = counter_open("intel_pt", &leader_attr, scope, err);

	if (leader < 0 && err && err->code == EBUSY) {
		if (scope.may_inherit)
			return BRANCHES_INHERITED;
		error_advise(err, "another program is using Intel PT, which serves one at a time");
	}
	if (leader < 0 || !connect_ring(branches, scope.cpu, leader, err))
		return -1;
	vector_push(&branches->leaders, TAKE_FD(leader));
	scope.group_fd = &branches->leaders.items[branches->leaders.count - 1];
	return counter_open("cycles, with Intel PT windows", attr, scope, err);
}

// The kernel gives the counter's rate only against perf's own clock, so that against CLOCK_MONOTONIC is
// measured.
static void calibrate(struct branches *branches)
{
	struct clock_reading last = branches->calibrated, now = tsc_clock_read();
	uint32_t multiplier = scale(now.time_ns - last.time_ns, UINT64_C(1) << TSC_SHIFT, now.tsc - last.tsc);

	branches->calibrated = now;
	branches->options.timing.tsc = (struct tsc_scale){
		.zero_ns = now.time_ns - scale(now.tsc, multiplier, UINT64_C(1) << TSC_SHIFT),
		.multiplier = multiplier,
		.shift = TSC_SHIFT,
		.near_tsc = now.tsc};
}

static void deliver(void *context, const struct event *event)
{
	struct branches *branches = context;

	if (event->time_ns > branches->calibrated.time_ns + CALIBRATION_INTERVAL_MS * NS_PER_MS)
		calibrate(branches);
	pt_stacks_deliver(branches->stacks, event);
}

struct event_sink branches_sink(struct branches *branches, struct source_host host)
{
	if (branches->kind != CALL_GRAPH_PT)
		return host.sink;
	branches->options = (struct pt_stacks_options){.machine = host.machine,
						       .sink = host.sink,
						       .find_function = trace_find_function,
						       .timing.mtc = branches->pmu.mtc,
						       .per_cpu = true,
						       .is_live = true};
	branches->stacks = pt_stacks_new(&branches->options);
	branches->calibrated = tsc_clock_read();
	usleep(FIRST_CALIBRATION_US);
	calibrate(branches);
	return (struct event_sink){deliver, branches};
}

void branches_finish(struct branches *branches)
{
	if (branches->stacks)
		pt_stacks_finish(branches->stacks);
}
