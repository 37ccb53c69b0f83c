// Turns the rings' records into events, in rounds, and reads waits between rounds.
#include "sources/perf/collector.h"

#include "base/number.h"
#include "sources/attach.h"
#include "sources/command_tracker.h"
#include "sources/perf/lost_records.h"
#include "sources/perf/wait_poller.h"

// A wait that outlasts the pause between two rounds gets a procfs sample. The slow pause catches every wait
// of 5 ms. The quick one, a usual sampling period, is used only while slow calls depend on procfs samples, or
// if a wait has gone without a stack within QUIET_AFTER_NS.
#define QUICK_PAUSE_NS NS_PER_MS
#define SLOW_PAUSE_NS (4 * NS_PER_MS)
#define QUIET_AFTER_NS (100 * NS_PER_MS)

// Each batch wakes the unwinding thread. It must still open a brief process's files before they are deleted.
#define PUBLISH_INTERVAL_NS (15 * NS_PER_MS)
#define CGROUP_LISTING_INTERVAL_NS (50 * NS_PER_MS) // So much of a newcomer's time can be missed.

enum {
	// Each such step of events that wait to be unwound halves the samples that are kept. One step is
	// about 400 of the largest samples, so a pause to load a large binary costs none.
	BACKLOG_STEP_BYTES = 24 << 20,
	THINNING_STEPS_MAX = 8,
	// Past the last step the rings are left to overflow, and the loss is declared.
	BACKLOG_BYTES_MAX = THINNING_STEPS_MAX * BACKLOG_STEP_BYTES,
};

struct collector {
	const struct plan *plan;
	struct event_fds *event_fds;
	struct batch_queue *batches;
	struct event_sink sink;
	struct command_tracker commands;
	struct merge *merge;
	struct syscall_tracker syscalls;
	struct thread_tracker tracker;
	struct record_dispatch dispatch;
	struct wait_poller wait_poller;
	struct wakes wakes;
	struct wait_rate_limit wait_rate_limit;
	struct losses losses;

	uint64_t drained_ns, published_ns, missed_ns, cgroup_listed_ns;
};

static void on_overflow(void *context, const struct overflow *overflow)
{
	struct collector *collector = context;

	losses_take_overflow(&collector->losses, overflow);
}

static void on_record(void *context, const struct planned_event *planned, const struct perf_record *record)
{
	struct collector *collector = context;

	losses_advance(&collector->losses, record->time_ns);
	record_dispatch_take(&collector->dispatch, planned, record);
}

static void drain(void *context)
{
	struct collector *collector = context;

	collector->drained_ns = monotonic_ns();
	batch_queue_advance(collector->batches, collector->drained_ns);
	merge_drain(collector->merge, collector->drained_ns);
	losses_advance(&collector->losses, collector->drained_ns);
}

static void connect_parts(struct collector *collector, uint64_t start_ns)
{
	const struct plan *plan = collector->plan;
	const struct record_options *options = plan->options;

	collector->merge = merge_new(collector->event_fds, start_ns,
				     (struct merge_output){on_record, on_overflow, collector});
	collector->syscalls = (struct syscall_tracker){.options = options,
						       .sink = collector->sink,
						       .traced = plan_has(plan, PLAN_SYSCALL_ENTRIES),
						       .start_ns = start_ns};
	collector->tracker = (struct thread_tracker){.target = &options->target,
						     .sink = collector->sink,
						     .syscalls = &collector->syscalls,
						     .sampler = procfs_sampler_new(&options->stacks),
						     .own_pid = getpid(),
						     .is_cpu_wide = plan->cpu_wide};
	thread_table_init(&collector->tracker.threads);
	collector->wakes = (struct wakes){.plan = plan,
					  .event_fds = collector->event_fds,
					  .threads = &collector->tracker.threads,
					  .sink = collector->sink,
					  .hears_inner = plan_has(plan, PLAN_WAKES)};
	collector->wait_rate_limit = (struct wait_rate_limit){.event_fds = collector->event_fds,
							      .shiftable = plan_has(plan, PLAN_EVERY_WAIT) &&
									   plan_has(plan, PLAN_SOME_WAITS)};
	collector->dispatch =
		(struct record_dispatch){.quotas = options->syscalls_only ? NULL : cpu_quotas_new(),
					 .wait_rate_limit = &collector->wait_rate_limit,
					 .plan = plan,
					 .wakes = &collector->wakes,
					 .tracker = &collector->tracker,
					 .thinning = 1};
	collector->dispatch.running_frames.reader = procfs_sampler_interpreters(collector->tracker.sampler);
	collector->losses = (struct losses){
		.dispatch = &collector->dispatch, .syscalls = &collector->syscalls, .now_ns = start_ns};
	collector->wait_poller = (struct wait_poller){.tracker = &collector->tracker};
}

struct collector *collector_start(const struct plan *plan, struct event_fds *event_fds,
				  struct batch_queue *batches, struct error *err)
{
	if (!event_fds_start(event_fds, err))
		return NULL;

	struct collector *collector = NEW(struct collector);
	uint64_t start_ns = monotonic_ns();

	*collector = (struct collector){.plan = plan,
					.event_fds = event_fds,
					.batches = batches,
					.drained_ns = start_ns,
					.commands.sink = batch_queue_sink(batches)};
	collector->sink = command_tracker_sink(&collector->commands);
	connect_parts(collector, start_ns);
	if (thread_tracker_attach(&collector->tracker, start_ns, drain, collector, err))
		return collector;
	collector_free(collector);
	return NULL;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	merge_free(collector->merge);
	command_tracker_free(&collector->commands);
	cpu_quotas_free(collector->dispatch.quotas);
	id_map_free(&collector->dispatch.unsampled_until_ns);
	running_frames_free(&collector->dispatch.running_frames);
	thread_table_free(&collector->tracker.threads);
	procfs_sampler_free(collector->tracker.sampler);
	free(collector);
}

static void thin_by_backlog(struct collector *collector, size_t backlog_bytes)
{
	uint32_t thinning = 1U << MIN(backlog_bytes / BACKLOG_STEP_BYTES, THINNING_STEPS_MAX);

	if (thinning > 1)
		event_emit_passing_note(
			collector->sink, collector->drained_ns,
			"samples came faster than they could be unwound, so at times fewer were kept, with "
			"larger weights");
	collector->dispatch.thinning = thinning;
}

static bool has_no_target_left(const struct collector *collector)
{
	const struct thread_table *threads = &collector->tracker.threads;
	enum target_kind kind = collector->plan->options->target.kind;

	return (kind == TARGET_PROCESSES || (kind == TARGET_COMMAND && threads->by_tid.count)) &&
	       !threads->live_counts.count;
}

void collector_publish(struct collector *collector)
{
	const stack_extents *learnt = batch_queue_publish(collector->batches, has_no_target_left(collector));

	if (!learnt)
		return;
	collector->published_ns = collector->drained_ns;
	vector_for_each (extent, learnt) {
		struct tracked_thread *thread =
			thread_table_find_live(&collector->tracker.threads, extent->tid);

		if (!thread || thread->exec_ns > extent->time_ns)
			continue;
		thread->stack_top = extent->top;
		procfs_sampler_learn_stack_top(collector->tracker.sampler, extent->tid, extent->sp,
					       extent->top);
	}
}

static uint64_t next_pause_ns(struct collector *collector)
{
	uint64_t now_ns = collector->drained_ns;

	if (TAKE_AS(collector->dispatch.missed_a_wait, false))
		collector->missed_ns = now_ns;

	bool quick = collector->plan->options->syscalls || collector->dispatch.running_frames.is_needed ||
		     now_ns - collector->missed_ns < QUIET_AFTER_NS;
	uint64_t longest_ns = quick ? QUICK_PAUSE_NS : SLOW_PAUSE_NS;

	// Up to a quarter less, by the clock's low digits, so that procfs samples cannot fall into step with
	// the program.
	return longest_ns - now_ns % 61 * longest_ns / 256;
}

// Where the kernel cannot filter by the cgroup, each member has events of its own, which its children
// inherit. A process that moves in from outside has to be found and given some.
static void adopt_cgroup_newcomers(struct collector *collector)
{
	const struct target *target = &collector->plan->options->target;
	const struct thread_table *threads = &collector->tracker.threads;
	AUTO(vector) pid_list members = {0};
	struct error refusal;

	if (target->kind != TARGET_CGROUP || collector->plan->cpu_wide ||
	    collector->drained_ns - collector->cgroup_listed_ns < CGROUP_LISTING_INTERVAL_NS)
		return;
	collector->cgroup_listed_ns = collector->drained_ns;
	attach_list_processes(target, &members, NULL);
	drain(collector); // Takes in the forks of those that were listed.
	vector_for_each (pid, &members) {
		if (id_map_get(&threads->live_counts, *pid) || thread_table_find(threads, *pid))
			continue;
		if (event_fds_add_process(collector->event_fds, *pid, &refusal)) {
			thread_tracker_scan_process(&collector->tracker, *pid, collector->drained_ns);
		} else {
			error_prefix(&refusal, "a process that joined the cgroup is not recorded");
			event_emit_note(collector->sink, collector->drained_ns, refusal.message);
		}
	}
}

// Returns true if more waits are due to be read.
static bool collect(struct collector *collector)
{
	uint64_t previous_ns = collector->drained_ns;

	if (event_fds_follow_cpus(collector->event_fds))
		on_overflow(collector, &(struct overflow){.ring_kind = RING_TASKS,
							  .since_ns = previous_ns,
							  .until_ns = monotonic_ns()});
	adopt_cgroup_newcomers(collector);
	drain(collector);
	running_frames_read(&collector->dispatch.running_frames, &collector->tracker.threads);

	uint64_t now_ns = collector->drained_ns;

	command_tracker_update(&collector->commands, now_ns);
	wakes_keep_to_budget(&collector->wakes, now_ns, now_ns - previous_ns);
	wait_rate_limit_keep_to_budget(&collector->wait_rate_limit, now_ns, now_ns - previous_ns);
	losses_mend(&collector->losses);
	return !collector->dispatch.blind_until_ns && wait_poller_read(&collector->wait_poller);
}

uint64_t collector_round(struct collector *collector)
{
	size_t backlog_bytes = batch_queue_backlog_bytes(collector->batches);

	thin_by_backlog(collector, backlog_bytes);

	bool more_to_read = backlog_bytes < BACKLOG_BYTES_MAX && collect(collector);

	if (monotonic_ns() - collector->published_ns >= PUBLISH_INTERVAL_NS || has_no_target_left(collector))
		collector_publish(collector);
	return more_to_read ? 0 : next_pause_ns(collector);
}

void collector_finish(struct collector *collector)
{
	drain(collector);
	wait_poller_read_rest(&collector->wait_poller);
	drain(collector);
	record_dispatch_finish(&collector->dispatch, collector->drained_ns);
	command_tracker_flush(&collector->commands, collector->drained_ns);
}
