// Turns the rings' records into events, in rounds, and reads waits between rounds.
#include "sources/perf/collector.h"

#include "base/number.h"
#include "sources/perf/losses.h"
#include "sources/perf/watcher.h"

// A wait that outlasts the pause between two rounds gets read. Rounds come quickly only while waits
// go without samples, or slow calls depend on readings.
#define QUICK_PAUSE_NS NS_PER_MS
#define SLOW_PAUSE_NS (4 * NS_PER_MS)
#define QUIET_AFTER_NS (100 * NS_PER_MS)

#define PUBLISH_INTERVAL_NS (15 * NS_PER_MS)

enum {
	// Each such step of events that wait to be unwound halves the samples that are kept.
	BACKLOG_STEP_BYTES = 24 << 20,
	THINNING_STEPS_MAX = 8,
	// Past this the rings are left to overflow, and the loss is declared.
	BACKLOG_BYTES_MAX = 192 << 20,
};

struct collector {
	const struct plan *plan;
	struct taps *taps;
	struct handoff *handoff;
	struct event_sink sink;
	struct merge *merge;
	struct calls calls;
	struct census census;
	struct intake intake;
	struct watcher watcher;
	struct wakes wakes;
	struct gears gears;
	struct losses losses;

	uint64_t drained_ns, published_ns, missed_ns;
};

static void on_overflow(void *context, const struct overflow *overflow)
{
	struct collector *collector = context;

	losses_take_overflow(&collector->losses, overflow);
}

static void on_record(void *context, const struct stream *stream, const struct perf_record *record)
{
	struct collector *collector = context;

	losses_advance(&collector->losses, record->time_ns);
	intake_record(&collector->intake, stream, record);
}

static void drain(void *context)
{
	struct collector *collector = context;

	collector->drained_ns = monotonic_ns();
	handoff_advance(collector->handoff, collector->drained_ns);
	merge_drain(collector->merge, collector->drained_ns);
	losses_advance(&collector->losses, collector->drained_ns);
}

static void connect_parts(struct collector *collector, uint64_t start_ns)
{
	const struct plan *plan = collector->plan;
	const struct record_options *options = plan->options;

	collector->merge = merge_new(collector->taps, start_ns,
				     (struct merge_output){on_record, on_overflow, collector});
	collector->calls = (struct calls){.options = options,
					  .sink = collector->sink,
					  .traced = plan_has(plan, STREAM_CALL_ENTRIES),
					  .start_ns = start_ns};
	collector->census = (struct census){.target = &options->target,
					    .sink = collector->sink,
					    .calls = &collector->calls,
					    .sleeper = sleeper_new(&options->stacks),
					    .own_pid = getpid()};
	roster_init(&collector->census.roster);
	collector->wakes = (struct wakes){.plan = plan,
					  .taps = collector->taps,
					  .roster = &collector->census.roster,
					  .sink = collector->sink,
					  .hears_inner = plan_has(plan, STREAM_WAKES)};
	collector->gears = (struct gears){.taps = collector->taps,
					  .shiftable = plan_has(plan, STREAM_EVERY_WAIT) &&
						       plan_has(plan, STREAM_SOME_WAITS)};
	collector->intake = (struct intake){.gears = &collector->gears,
					    .plan = plan,
					    .wakes = &collector->wakes,
					    .census = &collector->census,
					    .thinning = 1};
	collector->losses =
		(struct losses){.intake = &collector->intake, .calls = &collector->calls, .now_ns = start_ns};
	collector->watcher = (struct watcher){.census = &collector->census};
}

struct collector *collector_start(const struct plan *plan, struct taps *taps, struct handoff *handoff,
				  struct error *err)
{
	if (!taps_start(taps, err))
		return NULL;

	struct collector *collector = NEW(struct collector);
	uint64_t start_ns = monotonic_ns();

	*collector = (struct collector){.plan = plan,
					.taps = taps,
					.handoff = handoff,
					.drained_ns = start_ns,
					.sink = handoff_sink(handoff)};
	connect_parts(collector, start_ns);
	if (census_attach(&collector->census, start_ns, drain, collector, err))
		return collector;
	collector_free(collector);
	return NULL;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	merge_free(collector->merge);
	id_map_free(&collector->intake.unsampled_until_ns);
	roster_free(&collector->census.roster);
	sleeper_free(collector->census.sleeper);
	free(collector);
}

static void thin_by_backlog(struct collector *collector, size_t backlog_bytes)
{
	uint32_t thinning = 1U << MIN(backlog_bytes / BACKLOG_STEP_BYTES, THINNING_STEPS_MAX);

	if (thinning > 1 && collector->intake.thinning == 1)
		event_emit_note(
			collector->sink, collector->drained_ns,
			"samples came faster than they could be unwound, so at times fewer were kept, with "
			"larger weights");
	collector->intake.thinning = thinning;
}

static bool has_no_target_left(const struct collector *collector)
{
	const struct roster *roster = &collector->census.roster;
	bool began = roster->members.count || collector->plan->options->target.kind == TARGET_PROCESSES;

	return !collector->plan->cpu_wide && began && !roster->live_counts.count;
}

void collector_publish(struct collector *collector)
{
	const stack_extents *learnt = handoff_publish(collector->handoff, has_no_target_left(collector));

	if (!learnt)
		return;
	collector->published_ns = collector->drained_ns;
	vector_for_each (extent, learnt) {
		struct member *member = roster_find_live(&collector->census.roster, extent->tid);

		if (!member || member->exec_ns > extent->time_ns)
			continue;
		member->stack_top = extent->top;
		sleeper_learn_stack_top(collector->census.sleeper, extent->tid, extent->sp, extent->top);
	}
}

static uint64_t next_pause_ns(struct collector *collector)
{
	uint64_t now_ns = collector->drained_ns;

	if (TAKE_AS(collector->intake.missed_a_wait, false))
		collector->missed_ns = now_ns;

	bool quick = collector->plan->options->syscalls || now_ns - collector->missed_ns < QUIET_AFTER_NS;
	uint64_t longest_ns = quick ? QUICK_PAUSE_NS : SLOW_PAUSE_NS;

	// The jitter keeps readings from falling into step with the program.
	return longest_ns - now_ns % 61 * longest_ns / 256;
}

// Returns true if more waits are due to be read.
static bool collect(struct collector *collector)
{
	uint64_t previous_ns = collector->drained_ns;

	if (taps_follow_cpus(collector->taps))
		on_overflow(collector, &(struct overflow){.lane = LANE_TASKS,
							  .since_ns = previous_ns,
							  .until_ns = monotonic_ns()});
	drain(collector);

	uint64_t now_ns = collector->drained_ns;

	wakes_keep_to_budget(&collector->wakes, now_ns, now_ns - previous_ns);
	gears_keep_to_budget(&collector->gears, now_ns, now_ns - previous_ns);
	losses_mend(&collector->losses);
	return !collector->intake.blind_until_ns && watcher_read(&collector->watcher);
}

uint64_t collector_round(struct collector *collector)
{
	size_t backlog_bytes = handoff_backlog_bytes(collector->handoff);

	thin_by_backlog(collector, backlog_bytes);

	bool more_to_read = backlog_bytes < BACKLOG_BYTES_MAX && collect(collector);

	if (monotonic_ns() - collector->published_ns >= PUBLISH_INTERVAL_NS || has_no_target_left(collector))
		collector_publish(collector);
	return more_to_read ? 0 : next_pause_ns(collector);
}

void collector_finish(struct collector *collector)
{
	drain(collector);
	watcher_read_rest(&collector->watcher);
	drain(collector);
	intake_finish(&collector->intake, collector->drained_ns);
}
