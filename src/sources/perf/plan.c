// Decides which perf events a recording opens, and how large their rings are.
#include "sources/perf/plan.h"

#include "base/number.h"
#include "perfabi/arch/sample_registers.h"
#include "perfabi/attr.h"
#include "sources/perf/branches.h"
#include "sources/perf/probe.h"
#include "sources/rings.h"
#include "sources/sideband.h"
#include "sources/tracepoint.h"

enum {
	KB = 1 << 10,
	MB = 1 << 20,
	ALL_RINGS_BYTES_MAX = 256 * MB,
	RING_BYTES_MIN = 16 * KB,

	// A record is under 64 KB, and takes room for the whole copy however little of it is filled.
	COPY_BYTES_MAX = 62 * KB,
	COPY_BYTES_MIN = 8 * KB,
	COPIES_MIN = 4,
	// The clock's ring holds the samples of at least this long.
	CLOCK_RING_LASTS_MS = 60,
};

// What a lane gets where memory allows, and how many stack copies its ring should hold.
static const struct {
	size_t ring_mb, copies;
} wanted[LANE_COUNT] = {
	[LANE_TASKS] = {4, 0},        [LANE_CLOCK] = {8, 64},  [LANE_COUNTERS] = {16, 512},
	[LANE_WAIT_STACKS] = {4, 64}, [LANE_WAKES] = {2, 160}, [LANE_OUTER_WAKES] = {1, 0},
	[LANE_CALLS] = {16, 0},
};

#define note(plan, ...) vector_push(&(plan)->notes, format_string(__VA_ARGS__))

bool plan_has(const struct plan *plan, enum stream_kind kind)
{
	vector_for_each (stream, &plan->streams) {
		if (stream->kind == kind)
			return true;
	}
	return false;
}

static bool add_stream(struct plan *plan, struct stream stream, uint64_t period, uint32_t frequency_hz,
		       struct error *err)
{
	struct perf_event_attr *attr = &stream.attr;

	if (!counter_describe(stream.name, period, frequency_hz, attr, err))
		return false;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	// Asking a software event for its period makes it sample every time, whatever period was set.
	if (!period)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (stream.field_offset)
		attr->sample_type |= PERF_SAMPLE_RAW;
	attr->sample_id_all = true;
	attr->exclude_kernel |= plan->restricted && !attr->exclude_user;
	vector_push(&plan->streams, stream);
	return true;
}

static void add_tasks(struct plan *plan)
{
	struct stream stream = {
		.kind = STREAM_TASKS, .lane = LANE_TASKS, .name = "dummy", .attr = sideband_attr()};

	stream.attr.context_switch = true;
	vector_push(&plan->streams, stream);
}

static bool add_samplers(struct plan *plan, struct error *err)
{
	const struct record_options *options = plan->options;
	struct stream stream = {.kind = STREAM_CLOCK, .lane = LANE_CLOCK, .name = "cpu-clock"};

	if (!add_stream(plan, stream, NS_PER_S / options->frequency_hz, 0, err))
		return false;
	stream.kind = STREAM_COUNTER;
	stream.lane = LANE_COUNTERS;
	for (size_t i = 0; i < options->counter_count; i++) {
		stream.name = options->counters[i];
		stream.counter = (uint32_t)i + 1;
		if (!add_stream(plan, stream, options->counter_period, options->frequency_hz, err))
			return false;
	}
	return true;
}

static bool add_wait_stacks(struct plan *plan, struct error *err)
{
	struct stream stream = {
		.kind = STREAM_EVERY_WAIT, .lane = LANE_WAIT_STACKS, .name = "context-switches"};
	uint64_t threshold_ns = plan->options->wait_threshold_ns;

	if (!add_stream(plan, stream, 1, 0, err))
		return false;
	stream.kind = STREAM_SOME_WAITS;
	return !threshold_ns || add_stream(plan, stream, 0, MAX(NS_PER_S / threshold_ns, 1), err);
}

static bool add_tracepoint(struct plan *plan, struct stream stream, const char *field, struct error *err)
{
	AUTO_FREE char *folder = copy_string(stream.name);

	folder[strcspn(folder, ":")] = '/';
	return tracepoint_field_offset(folder, field, &stream.field_offset, err) &&
	       add_stream(plan, stream, 1, 0, err);
}

static void add_wakes(struct plan *plan)
{
	struct stream inner = {.kind = STREAM_WAKES, .lane = LANE_WAKES, .name = "sched:sched_waking"};
	struct stream outer = {.kind = STREAM_OUTER_WAKES, .lane = LANE_OUTER_WAKES, .name = inner.name};
	struct error refusal;

	if (!perf_may_see_wakers(&refusal) || !add_tracepoint(plan, inner, "pid", &refusal) ||
	    !add_tracepoint(plan, outer, "pid", &refusal))
		note(plan, "no wakers, and the wait for a CPU after a wake-up counts as blocked: %s",
		     refusal.message);
}

static void add_calls(struct plan *plan)
{
	struct stream entries = {
		.kind = STREAM_CALL_ENTRIES, .lane = LANE_CALLS, .name = "raw_syscalls:sys_enter"};
	struct stream exits = {
		.kind = STREAM_CALL_EXITS, .lane = LANE_CALLS, .name = "raw_syscalls:sys_exit"};
	size_t count = plan->streams.count;
	struct error refusal = {.message = "run dwell with sudo"};

	if (!plan->restricted && add_tracepoint(plan, entries, "id", &refusal) &&
	    add_tracepoint(plan, exits, "id", &refusal))
		return;
	plan->streams.count = count;
	note(plan, "only system calls that blocked for that long are seen, without their results: %s",
	     refusal.message);
}

static bool add_streams(struct plan *plan, struct error *err)
{
	add_tasks(plan);
	if (!add_samplers(plan, err) || (!plan->restricted && !add_wait_stacks(plan, err)))
		return false;
	if (!plan->restricted && !plan->options->syscalls_only)
		add_wakes(plan);
	if (plan->options->syscalls)
		add_calls(plan);
	return true;
}

// Halves the largest ring until all fit.
static void size_rings(struct plan *plan)
{
	size_t cpu_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	size_t budget = MIN(rings_affordable_bytes(cpu_count), ALL_RINGS_BYTES_MAX / cpu_count);
	size_t *bytes = plan->ring_bytes, chosen = plan->options->buffer_bytes;

	vector_for_each (stream, &plan->streams)
		bytes[stream->lane] = chosen ? chosen : wanted[stream->lane].ring_mb * MB;
	while (!chosen) {
		size_t total = 0, *largest = bytes;

		for (size_t *lane = bytes; lane < bytes + LANE_COUNT; lane++) {
			total += *lane ? *lane + (size_t)sysconf(_SC_PAGESIZE) : 0;
			largest = *lane > *largest ? lane : largest;
		}
		if (total <= budget || *largest <= RING_BYTES_MIN)
			return;
		*largest /= 2;
	}
}

static uint32_t copy_bytes(const struct plan *plan, enum lane lane)
{
	size_t ring_bytes = plan->ring_bytes[lane], copies = wanted[lane].copies;

	if (lane == LANE_CLOCK)
		copies = MAX(copies, (size_t)plan->options->frequency_hz * CLOCK_RING_LASTS_MS / 1000);

	size_t bytes = MAX(MIN(ring_bytes / copies, COPY_BYTES_MAX), COPY_BYTES_MIN);

	return MIN(bytes, ring_bytes / COPIES_MIN) & ~7U;
}

static void ask_for_stacks(const struct plan *plan, struct stream *stream)
{
	const struct stack_options *stacks = &plan->options->stacks;
	struct perf_event_attr *attr = &stream->attr;
	bool chain_only = stacks->call_graph == CALL_GRAPH_FP;
	// A chain beside the copy can continue a walk that leaves it, as Go's does from its system stack.
	bool chain = chain_only || stacks->call_graph == CALL_GRAPH_AUTO;
	bool user_side = stacks->user_depth && stream->kind != STREAM_OUTER_WAKES;

	attr->exclude_callchain_kernel = plan->restricted || !stacks->kernel_depth;
	attr->exclude_callchain_user = !chain || !user_side;
	if (!attr->exclude_callchain_kernel || !attr->exclude_callchain_user)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (!user_side)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user = sample_registers_mask();
	if (chain_only)
		return;
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = copy_bytes(plan, stream->lane);
}

// The tracepoint does not tell which table a call's number is from. The ABI does, and comes with any
// register.
static void ask_for_abi(struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user = UINT64_C(1) << __builtin_ctzll(sample_registers_mask());
}

static bool can_defer(struct plan *plan)
{
	const struct stack_options *stacks = &plan->options->stacks;
	struct error refusal = {.message = "the kernel defers only frame-pointer stacks; use "
					   "--call-graph fp,defer, or --backend bpf"};

	if (!stacks->defer || !stacks->user_depth)
		return false;
	if (stacks->call_graph == CALL_GRAPH_FP && perf_may_defer(&refusal))
		return true;
	note(plan, "user stacks are not deferred: %s", refusal.message);
	return false;
}

static void choose_starts(struct plan *plan)
{
	bool held = plan->options->target.kind == TARGET_COMMAND;

	vector_for_each (stream, &plan->streams) {
		bool in_reserve = stream->kind == STREAM_SOME_WAITS && plan_has(plan, STREAM_EVERY_WAIT);

		stream->attr.enable_on_exec = held && !in_reserve && !plan_is_cpu_wide(plan, stream);
		stream->attr.disabled = in_reserve || stream->attr.enable_on_exec;
	}
}

static void complete_attrs(struct plan *plan)
{
	bool defer = can_defer(plan);

	vector_for_each (stream, &plan->streams) {
		struct perf_event_attr *attr = &stream->attr;

		if (stream->lane != LANE_TASKS && stream->lane != LANE_CALLS)
			ask_for_stacks(plan, stream);
		if (stream->kind == STREAM_CALL_ENTRIES)
			ask_for_abi(attr);
		attr_set_flag(attr, ATTR_DEFER_OUTPUT, defer && stream->lane == LANE_TASKS);
		attr_set_flag(attr, ATTR_DEFER_CALLCHAIN,
			      defer && (stream->kind == STREAM_CLOCK || stream->kind == STREAM_COUNTER));
		attr->inherit = !plan_is_cpu_wide(plan, stream);

		attr->watermark = true;
		attr->wakeup_watermark = plan->ring_bytes[stream->lane] / 4;
		if (stream->kind == STREAM_CLOCK && plan->branches)
			branches_configure(plan->branches, plan->options->frequency_hz, attr);
	}
}

static bool find_rights(struct plan *plan, struct error *err)
{
	plan->restricted = !plan->cpu_wide && !perf_may_sample(true, NULL);
	if (!plan->restricted)
		return true;
	note(plan,
	     "no kernel frames, wakers or stacks for preempted time, and the wait for a CPU after a wake-up "
	     "counts as blocked; run dwell with sudo, or for the frames and stacks alone, "
	     "`sudo sysctl kernel.perf_event_paranoid=1`");
	return perf_may_sample(false, err);
}

bool plan_make(struct plan *plan, const struct record_options *options, struct error *err)
{
	enum call_graph kind = options->stacks.call_graph;

	*plan = (struct plan){.options = options,
			      .cpu_wide = options->target.kind == TARGET_ALL ||
					  options->target.kind == TARGET_CGROUP};
	if (!find_rights(plan, err))
		return false;
	if (kind == CALL_GRAPH_LBR || kind == CALL_GRAPH_PT) {
		plan->branches = branches_new(kind, PMU_FOLDER, err);
		if (!plan->branches)
			return false;
	}
	if (!add_streams(plan, err))
		return false;
	size_rings(plan);
	complete_attrs(plan);
	choose_starts(plan);
	return true;
}

void plan_free(struct plan *plan)
{
	branches_free(plan->branches);
	vector_for_each (text, &plan->notes)
		free(*text);
	vector_free(&plan->notes);
	vector_free(&plan->streams);
}

static bool remove_stream(struct plan *plan, enum stream_kind kind)
{
	size_t kept = 0, count = plan->streams.count;

	vector_for_each (stream, &plan->streams) {
		if (stream->kind != kind)
			plan->streams.items[kept++] = *stream;
	}
	plan->streams.count = kept;
	return kept < count;
}

bool plan_shed(struct plan *plan, const char *reason)
{
	if (plan_has(plan, STREAM_SOME_WAITS) && remove_stream(plan, STREAM_EVERY_WAIT))
		choose_starts(plan);
	else if (remove_stream(plan, STREAM_WAKES))
		note(plan, "wakers have no user stack: %s", reason);
	else if (remove_stream(plan, STREAM_SOME_WAITS) || remove_stream(plan, STREAM_EVERY_WAIT))
		note(plan, "no stacks for preempted time or the shortest waits: %s", reason);
	else
		return false;
	return true;
}
