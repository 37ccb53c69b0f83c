// The poll back end: a thread that polls the target through /proc, at a pace that bounds its cost.
// It is a thread of its own so that unwinding and naming, which can take long, do not delay a poll.
#include <poll.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/number.h"
#include "base/text.h"
#include "base/thread.h"
#include "os/priority.h"
#include "sources/attach.h"
#include "sources/ordered_events.h"
#include "sources/poll/poller.h"
#include "sources/source.h"
#include "sources/targets/cpu_quotas.h"

// CPU time that rounds may take ahead of their share: enough to read 250 new waits at once.
#define BURST_NS (10 * NS_PER_MS)
// The pause between rounds is at most this plus a millisecond for each thread, so that a wait of 10 ms in a
// small program is seen on any machine. With many threads, each is still polled five times a second.
#define LONGEST_PAUSE_OF_FEW_NS (8 * NS_PER_MS)
#define LONGEST_PAUSE_NS (200 * NS_PER_MS)
#define LONGEST_NAP_NS (10 * NS_PER_MS) // How long a pause can delay the end of the recording.
// A thread that is on a CPU stops within about 20 us. One that is not may take milliseconds, so the naps
// double, up to what a stopped thread may be kept waiting.
#define FIRST_STOP_NAP_NS (20 * NS_PER_US)
#define LONGEST_STOP_NAP_NS (320 * NS_PER_US)
// The most running time that one sample may stand for. Samples are never planned further apart than the
// longest pause, so a longer stretch was missed.
#define LONGEST_SAMPLE_NS (250 * NS_PER_MS)
// A stop that is given up can fail a call with EINTR, so the last ones get time even on a crowded CPU.
#define LAST_STOPS_NS NS_PER_S

enum {
	CPU_PERCENT = 7, // Of one CPU, for polling. With unwinding, dwell then stays near a tenth.
	// Of stacks that wait to be unwound: 32 of the largest, or thousands of usual ones.
	QUEUE_LIMIT_BYTES = 32 << 20,
	PUMP_WAIT_MS = 20, // Soon enough to open a brief process's files before they are deleted.
};

struct learned_top {
	int32_t tid;
	uint64_t sp, top;
};

struct poll_source {
	struct source source;
	struct source_host host;
	struct order *sorted;
	struct poller poller;      // Belongs to the polling thread while it runs.
	struct cpu_quotas *quotas; // Likewise.

	pthread_t thread;
	bool is_running;
	atomic_bool must_end;

	pthread_mutex_t lock; // For the rest.
	struct order *queue;
	VECTOR(struct learned_top) tops;
	uint64_t settled_ns; // No event before this is still to come.
	bool has_no_targets, has_samples;
};

// Time in a CPU's queue is known only as a sum since the thread was last reported on. Without a count, it all
// followed preemptions.
static struct raw_target explain_cpu_wait(struct poll_source *self, const struct event *event)
{
	const struct wait_part *part = &event->wait.runnable;

	if (event->type != EVENT_WAIT)
		return (struct raw_target){0};
	return cpu_quotas_explain(
		self->quotas,
		&(struct cpu_wait){event->pid, event->tid, saturating_sub(event->time_ns, part->weight_ns),
				   monotonic_ns(), part->weight_ns, part->exact || !part->count});
}

static void enqueue(void *context, const struct event *original)
{
	struct poll_source *self = context;
	struct raw_target target = explain_cpu_wait(self, original);
	struct event event = *original;

	if (target.kind)
		event.target = &target;
	pthread_mutex_lock(&self->lock);
	event_emit(order_sink(self->queue), &event);
	self->poller.may_read = order_queued_bytes(self->queue) < QUEUE_LIMIT_BYTES;
	pthread_mutex_unlock(&self->lock);
}

// Takes the stack tops that the session's thread has learned, and tells it how far polling has come.
static void exchange(struct poll_source *self)
{
	enum target_kind kind = self->poller.options->target.kind;

	pthread_mutex_lock(&self->lock);
	vector_for_each (learned, &self->tops)
		if (id_map_find(&self->poller.threads_by_id, learned->tid))
			procfs_sampler_learn_stack_top(self->poller.sampler, learned->tid, learned->sp,
						       learned->top);
	self->tops.count = 0;
	self->settled_ns = self->poller.settled_ns;
	self->has_samples = self->poller.samples_interpreters;
	self->has_no_targets =
		!self->poller.threads.count && (kind == TARGET_COMMAND || kind == TARGET_PROCESSES);

	self->poller.may_read = order_queued_bytes(self->queue) < QUEUE_LIMIT_BYTES;
	pthread_mutex_unlock(&self->lock);
}

static void nap(uint64_t ns)
{
	nanosleep(&(struct timespec){.tv_nsec = (long)ns}, NULL);
}

static void collect_stops_until(struct stops *stops, uint64_t deadline_ns)
{
	for (uint64_t nap_ns = FIRST_STOP_NAP_NS; stops->pending.count && monotonic_ns() < deadline_ns;
	     nap_ns = MIN(2 * nap_ns, LONGEST_STOP_NAP_NS)) {
		nap(nap_ns);
		stops_collect(stops);
	}
}

static void pause_until(struct poll_source *self, uint64_t deadline_ns)
{
	collect_stops_until(&self->poller.stops, deadline_ns);
	for (uint64_t left_ns; !self->must_end && (left_ns = saturating_sub(deadline_ns, monotonic_ns()));)
		nap(MIN(left_ns, LONGEST_NAP_NS));
}

// Under emulation a round is so slow that keeping to CPU_PERCENT would leave seconds between polls.
static uint64_t longest_pause_ns(const struct poller *poller)
{
	return MIN(LONGEST_PAUSE_OF_FEW_NS + poller->threads.count * NS_PER_MS, LONGEST_PAUSE_NS);
}

static void *poll_until_ended(void *context)
{
	struct poll_source *self = context;
	struct poller *poller = &self->poller;
	uint64_t used_ns = 0, paid_until_ns = 0;

	priority_claim_cpu();
	// With slack, this thread's timer would fire along with the target's, and always find it just woken.
	prctl(PR_SET_TIMERSLACK, 1);
	while (!self->must_end) {
		exchange(self);
		poller_round(poller);

		uint64_t now_ns = monotonic_ns(),
			 before_ns = TAKE_AS(used_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID));

		uint64_t due_ns = poller->round_ns + poller_jitter(poller, self->source.info.period_ns);

		// Each round's CPU time is paid for with a pause. Time that is not spent is saved, up to
		// BURST_NS.
		paid_until_ns = MAX(paid_until_ns, saturating_sub(now_ns, BURST_NS * 100 / CPU_PERCENT));
		paid_until_ns = MIN(paid_until_ns + (used_ns - before_ns) * 100 / CPU_PERCENT,
				    now_ns + longest_pause_ns(poller));
		pause_until(self, MAX(due_ns, paid_until_ns));
	}
	collect_stops_until(&poller->stops, monotonic_ns() + LAST_STOPS_NS);
	return NULL;
}

static void note_limits(struct poller *poller)
{
	const struct record_options *options = poller->options;

	if (options->syscalls)
		poller_note(poller,
			    "poll sees only system calls that block for the whole threshold, without their "
			    "results; for all slow calls, run dwell with sudo");
	if (options->syscalls_only)
		return;
	if (options->allow_stops)
		poller_note(poller, "poll stopped running threads for their stacks (--allow-stops), which "
				    "can cut a read or write short; it cannot see wakers, the exact edges of "
				    "waits, or threads that live between two polls");
	else
		poller_note(poller,
			    "poll cannot see native stacks of running threads, wakers, the exact edges of "
			    "waits, or threads that live between two polls; "
			    "for running stacks, run dwell with sudo, or pass --allow-stops");
	if (options->stacks.defer)
		poller_note(poller, "poll cannot defer user stacks, so it recorded without `defer`");
}

static bool start_polling(struct poll_source *self, struct error *err)
{
	if (self->poller.may_stop && !stops_start(&self->poller.stops, err))
		return false;
	self->must_end = false;
	self->is_running = thread_start(&self->thread, poll_until_ended, self, err);
	return self->is_running;
}

static void stop_polling(struct poll_source *self)
{
	self->must_end = true;
	if (TAKE_AS(self->is_running, false))
		pthread_join(self->thread, NULL);
	stops_end(&self->poller.stops);
}

static bool poll_start(struct source *source, struct source_host host, struct error *err)
{
	struct poll_source *self = (struct poll_source *)source;
	const struct record_options *options = self->poller.options;
	AUTO(priority_boost) struct priority_boost boost = priority_boost_begin();
	AUTO(vector) pid_list pids = {0};

	if (!attach_list_processes(&options->target, &pids, err))
		return false;
	self->host = host;
	poller_start(&self->poller, &pids);
	self->poller.may_stop = options->allow_stops && !options->syscalls_only;
	note_limits(&self->poller);
	return start_polling(self, err);
}

static void sort_event(void *sorted, const struct event *event)
{
	if (event->type != EVENT_TICK)
		event_emit(order_sink(sorted), event);
}

static enum pump_result poll_pump(struct source *source, int wake_fd, struct error *err)
{
	struct poll_source *self = (struct poll_source *)source;

	poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, PUMP_WAIT_MS);
	// Only the end of the tracing thread releases a thread that has been asked to stop and has yet to.
	if (stops_defer_a_suspension(&self->poller.stops)) {
		stop_polling(self);
		if (!start_polling(self, err))
			return PUMP_FAILED;
	}
	pthread_mutex_lock(&self->lock);

	uint64_t settled_ns = self->settled_ns;
	bool is_done = self->has_no_targets;

	if (self->has_samples)
		source->info.longest_sample_ns = LONGEST_SAMPLE_NS;
	order_release(self->queue, UINT64_MAX, (struct event_sink){sort_event, self->sorted});
	pthread_mutex_unlock(&self->lock);
	if (settled_ns)
		order_release(self->sorted, settled_ns, self->host.sink);
	return is_done ? PUMP_DONE : PUMP_MORE;
}

static void note_slow_pace(struct poll_source *self)
{
	uint64_t interval_ns = self->poller.watched_ns / MAX(self->poller.poll_count, 1);
	char text[200];

	// Jitter and the rounds' own length make up to two periods normal.
	if (interval_ns < 3 * self->source.info.period_ns)
		return;
	snprintf(text, sizeof(text),
		 "poll read each thread only every %s on average, so it may have missed shorter waits, "
		 "and that much of each thread's end",
		 format_duration(interval_ns).text);
	poller_note(&self->poller, text);
}

static bool poll_finish(struct source *source, struct error *err)
{
	struct poll_source *self = (struct poll_source *)source;

	(void)err;
	stop_polling(self);
	note_slow_pace(self);

	uint64_t end_ns = poller_finish(&self->poller);

	order_release(self->queue, UINT64_MAX, (struct event_sink){sort_event, self->sorted});
	order_release(self->sorted, end_ns, self->host.sink);
	return true;
}

static void poll_learn_stack_top(struct source *source, int32_t tid, uint64_t sp, uint64_t top)
{
	struct poll_source *self = (struct poll_source *)source;

	pthread_mutex_lock(&self->lock);
	vector_push(&self->tops, (struct learned_top){tid, sp, top});
	pthread_mutex_unlock(&self->lock);
}

static void poll_free(struct source *source)
{
	struct poll_source *self = (struct poll_source *)source;

	stop_polling(self);
	poller_free(&self->poller);
	cpu_quotas_free(self->quotas);
	order_free(self->queue);
	order_free(self->sorted);
	vector_free(&self->tops);
	free(self);
}

static bool can_record(const struct record_options *options, struct error *err)
{
	struct procfs_schedstat own;

	if (options->counter_count)
		return fail(err, "-e %s needs perf events, which the poll back end does without",
			    options->counters[0]);
	if (options->stacks.call_graph == CALL_GRAPH_LBR || options->stacks.call_graph == CALL_GRAPH_PT)
		return fail(err, "--call-graph lbr and pt need the perf back end");
	if (!procfs_is_own())
		return fail(err, "/proc is missing or belongs to another PID namespace; mount this one's, as "
				 "unshare --mount-proc does");
	if (!procfs_read_schedstat(getpid(), getpid(), &own) || !own.arrivals)
		return fail(err, "this kernel has no /proc/PID/schedstat, which needs CONFIG_SCHED_INFO");
	return true;
}

struct source *poll_source_open(const struct record_options *options, struct error *err)
{
	static const struct source_operations operations = {.start = poll_start,
							    .pump = poll_pump,
							    .finish = poll_finish,
							    .learn_stack_top = poll_learn_stack_top,
							    .free = poll_free};
	static const char *const counters[] = {"cpu-clock"};

	if (!can_record(options, err) ||
	    (options->target.kind == TARGET_PROCESSES && !attach_check_access(&options->target, err)))
		return NULL;

	struct poll_source *self = NEW(struct poll_source);

	self->source = (struct source){&operations,
				       {.backend = "poll",
					.abilities = options->allow_stops ? ABILITY_RUNNING_STACKS : 0,
					.counters = counters,
					.counter_count = COUNT_OF(counters),
					.period_ns = NS_PER_S / options->frequency_hz,
					.longest_sample_ns = options->allow_stops ? LONGEST_SAMPLE_NS : 1,
					.has_wall_time = true,
					.sums = true}};
	self->quotas = cpu_quotas_new();
	self->queue = order_new();
	self->sorted = order_new();
	pthread_mutex_init(&self->lock, NULL);
	poller_init(&self->poller, options, (struct event_sink){enqueue, self});
	return &self->source;
}
