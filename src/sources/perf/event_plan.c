// Decides which perf events a recording opens, and how large their rings are.
#include "sources/perf/event_plan.h"

#include "base/number.h"
#include "os/lockdown.h"
#include "perfabi/arch/sample_registers.h"
#include "perfabi/attr.h"
#include "sources/perf/hardware_stacks.h"
#include "sources/perf/kernel_support.h"
#include "sources/perf_rings.h"
#include "sources/sideband.h"
#include "sources/tracepoint.h"

enum {
	KB = 1 << 10,
	MB = 1 << 20,
	ALL_RINGS_BYTES_MAX = 256 * MB, // Of locked memory, however many CPUs there are.
	RING_BYTES_MIN = 16 * KB,       // Seven such rings fit in the 516 KB a CPU that any user may lock.

	// A record is under 64 KB, and takes room for the whole copy however little of it is filled.
	COPY_BYTES_MAX = 62 * KB,
	COPY_BYTES_MIN = 8 * KB, // perf's own default.
	COPIES_MIN = 4,          // In a ring, which wakes its reader when it is a quarter full.
	// The clock's ring holds the samples of at least this long, which outlasts a usual wait for a CPU.
	CLOCK_RING_LASTS_MS = 60,
};

// What a ring kind gets where memory allows, and how many stack copies its ring should hold.
static const struct {
	size_t ring_mb, copies;
} wanted[RING_KIND_COUNT] = {
	[RING_TASKS] = {4, 0},        [RING_CLOCK] = {8, 64},  [RING_COUNTERS] = {16, 512},
	[RING_WAIT_STACKS] = {4, 64}, [RING_WAKES] = {2, 160}, [RING_OUTER_WAKES] = {1, 0},
	[RING_SYSCALLS] = {16, 0},
};

#define note(plan, ...) vector_push(&(plan)->notes, format_string(__VA_ARGS__))

bool plan_has(const struct plan *plan, enum planned_event_kind kind)
{
	vector_for_each (planned, &plan->events) {
		if (planned->kind == kind)
			return true;
	}
	return false;
}

static bool add_event(struct plan *plan, struct planned_event planned, uint64_t period, uint32_t frequency_hz,
		      struct error *err)
{
	struct perf_event_attr *attr = &planned.attr;

	if (!counter_describe(planned.name, period, frequency_hz, attr, err))
		return false;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	// Asking a software event for its period makes it sample every time, whatever period was set.
	if (!period)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (planned.field_offset)
		attr->sample_type |= PERF_SAMPLE_RAW;
	attr->sample_id_all = true;
	attr->exclude_kernel |= plan->restricted && !attr->exclude_user;
	vector_push(&plan->events, planned);
	return true;
}

static void add_tasks(struct plan *plan)
{
	struct planned_event planned = {
		.kind = PLAN_TASKS, .ring_kind = RING_TASKS, .name = "dummy", .attr = sideband_attr()};

	planned.attr.context_switch = true;
	vector_push(&plan->events, planned);
}

static bool add_samplers(struct plan *plan, struct error *err)
{
	const struct record_options *options = plan->options;
	struct planned_event planned = {.kind = PLAN_CLOCK, .ring_kind = RING_CLOCK, .name = "cpu-clock"};

	if (!add_event(plan, planned, NS_PER_S / options->frequency_hz, 0, err))
		return false;
	planned.kind = PLAN_COUNTER;
	planned.ring_kind = RING_COUNTERS;
	for (size_t i = 0; i < options->counter_count; i++) {
		planned.name = options->counters[i];
		planned.counter = (uint32_t)i + 1;
		if (!add_event(plan, planned, options->counter_period, options->frequency_hz, err))
			return false;
	}
	return true;
}

static bool add_wait_stacks(struct plan *plan, struct error *err)
{
	struct planned_event planned = {
		.kind = PLAN_EVERY_WAIT, .ring_kind = RING_WAIT_STACKS, .name = "context-switches"};
	uint64_t threshold_ns = plan->options->wait_threshold_ns;

	if (!add_event(plan, planned, 1, 0, err))
		return false;
	planned.kind = PLAN_SOME_WAITS;
	return !threshold_ns || add_event(plan, planned, 0, MAX(NS_PER_S / threshold_ns, 1), err);
}

static bool add_tracepoint(struct plan *plan, struct planned_event planned, const char *field,
			   struct error *err)
{
	AUTO_FREE char *folder = copy_string(planned.name);

	folder[strcspn(folder, ":")] = '/';
	return tracepoint_field_offset(folder, field, &planned.field_offset, err) &&
	       add_event(plan, planned, 1, 0, err);
}

static void add_wakes(struct plan *plan)
{
	struct planned_event inner = {
		.kind = PLAN_WAKES, .ring_kind = RING_WAKES, .name = "sched:sched_waking"};
	struct planned_event outer = {
		.kind = PLAN_OUTER_WAKES, .ring_kind = RING_OUTER_WAKES, .name = inner.name};
	struct error refusal = {.message = "--backend bpf tells the two apart even with --no-wakers"};

	if (plan->options->no_wakers || !perf_may_see_wakers(&refusal) ||
	    !add_tracepoint(plan, inner, "pid", &refusal) || !add_tracepoint(plan, outer, "pid", &refusal))
		note(plan, "no wakers, and the wait for a CPU after a wake-up counts as blocked: %s",
		     refusal.message);
}

static void add_syscalls(struct plan *plan)
{
	struct planned_event entries = {
		.kind = PLAN_SYSCALL_ENTRIES, .ring_kind = RING_SYSCALLS, .name = "raw_syscalls:sys_enter"};
	struct planned_event exits = {
		.kind = PLAN_SYSCALL_EXITS, .ring_kind = RING_SYSCALLS, .name = "raw_syscalls:sys_exit"};
	size_t count = plan->events.count;
	struct error refusal = {.message = "run dwell with sudo"};

	if (lockdown_allows("tracepoints", &refusal) && !plan->restricted &&
	    add_tracepoint(plan, entries, "id", &refusal) && add_tracepoint(plan, exits, "id", &refusal))
		return;
	plan->events.count = count;
	note(plan, "only system calls that blocked for that long are seen, without their results: %s",
	     refusal.message);
}

static bool add_events(struct plan *plan, struct error *err)
{
	add_tasks(plan);
	if (!add_samplers(plan, err) || (!plan->restricted && !add_wait_stacks(plan, err)))
		return false;
	if (!plan->restricted && !plan->options->syscalls_only)
		add_wakes(plan);
	if (plan->options->syscalls)
		add_syscalls(plan);
	return true;
}

// Halves the largest ring until all fit.
static void size_rings(struct plan *plan)
{
	size_t cpu_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	size_t budget = MIN(rings_affordable_bytes(cpu_count), ALL_RINGS_BYTES_MAX / cpu_count);
	size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	size_t *bytes = plan->ring_bytes, chosen = plan->options->buffer_bytes;

	vector_for_each (planned, &plan->events)
		bytes[planned->ring_kind] = chosen ? chosen : wanted[planned->ring_kind].ring_mb * MB;
	while (!chosen) {
		size_t total = 0, *largest = bytes;

		for (size_t *ring_kind = bytes; ring_kind < bytes + RING_KIND_COUNT; ring_kind++) {
			total += *ring_kind ? *ring_kind + page_bytes : 0;
			largest = *ring_kind > *largest ? ring_kind : largest;
		}
		if (total <= budget || *largest <= MAX(RING_BYTES_MIN, page_bytes))
			return;
		*largest /= 2;
	}
}

static uint32_t copy_bytes(const struct plan *plan, enum ring_kind ring_kind)
{
	size_t ring_bytes = plan->ring_bytes[ring_kind], copies = wanted[ring_kind].copies;

	if (ring_kind == RING_CLOCK)
		copies = MAX(copies, (size_t)plan->options->frequency_hz * CLOCK_RING_LASTS_MS / 1000);

	size_t bytes = MAX(MIN(ring_bytes / copies, COPY_BYTES_MAX), COPY_BYTES_MIN);

	return MIN(bytes, ring_bytes / COPIES_MIN) & ~7U;
}

static void ask_for_stacks(const struct plan *plan, struct planned_event *planned)
{
	const struct stack_options *stacks = &plan->options->stacks;
	struct perf_event_attr *attr = &planned->attr;
	bool chain_only = stacks->call_graph == CALL_GRAPH_FP;
	// A chain beside the copy can continue a walk that leaves it, as Go's does from its system stack.
	bool chain = chain_only || stacks->call_graph == CALL_GRAPH_AUTO;
	bool user_side = stacks->user_depth && planned->kind != PLAN_OUTER_WAKES;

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
	attr->sample_stack_user = copy_bytes(plan, planned->ring_kind);
}

// The tracepoint does not tell a 32-bit call's number from a 64-bit one's. A sample's ABI field does, and
// asking for any one register brings it.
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

	vector_for_each (planned, &plan->events) {
		bool in_reserve = planned->kind == PLAN_SOME_WAITS && plan_has(plan, PLAN_EVERY_WAIT);

		planned->attr.enable_on_exec = held && !in_reserve && !plan_is_cpu_wide(plan, planned);
		planned->attr.disabled = in_reserve || planned->attr.enable_on_exec;
	}
}

static void complete_attrs(struct plan *plan)
{
	bool defer = can_defer(plan);

	vector_for_each (planned, &plan->events) {
		struct perf_event_attr *attr = &planned->attr;

		if (planned->ring_kind != RING_TASKS && planned->ring_kind != RING_SYSCALLS)
			ask_for_stacks(plan, planned);
		if (planned->kind == PLAN_SYSCALL_ENTRIES)
			ask_for_abi(attr);
		attr_set_flag(attr, ATTR_DEFER_OUTPUT, defer && planned->ring_kind == RING_TASKS);
		attr_set_flag(attr, ATTR_DEFER_CALLCHAIN,
			      defer && (planned->kind == PLAN_CLOCK || planned->kind == PLAN_COUNTER));
		attr->inherit = !plan_is_cpu_wide(plan, planned);

		attr->watermark = true;
		attr->wakeup_watermark = plan->ring_bytes[planned->ring_kind] / 4;
		if (planned->kind == PLAN_CLOCK && plan->branches)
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
					  (options->target.kind == TARGET_CGROUP &&
					   perf_may_filter_by_cgroup(options->target.cgroup))};
	if (!find_rights(plan, err))
		return false;
	if (kind == CALL_GRAPH_LBR || kind == CALL_GRAPH_PT) {
		plan->branches = branches_new(kind, PMU_FOLDER, err);
		if (!plan->branches)
			return false;
	}
	if (!add_events(plan, err))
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
	vector_free(&plan->events);
}

static bool remove_event(struct plan *plan, enum planned_event_kind kind)
{
	size_t saved = 0, count = plan->events.count;

	vector_for_each (planned, &plan->events) {
		if (planned->kind != kind)
			plan->events.items[saved++] = *planned;
	}
	plan->events.count = saved;
	return saved < count;
}

bool plan_shed(struct plan *plan, const char *reason)
{
	if (plan_has(plan, PLAN_SOME_WAITS) && remove_event(plan, PLAN_EVERY_WAIT))
		choose_starts(plan);
	else if (remove_event(plan, PLAN_WAKES))
		note(plan, "wakers have no user stack: %s", reason);
	else if (remove_event(plan, PLAN_SOME_WAITS) || remove_event(plan, PLAN_EVERY_WAIT))
		note(plan, "no stacks for preempted time or the shortest waits: %s", reason);
	else
		return false;
	return true;
}
