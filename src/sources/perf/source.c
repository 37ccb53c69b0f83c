// The perf back end. A thread of its own collects events, and the session's thread takes them in batches.
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/number.h"
#include "base/thread.h"
#include "model/catalog.h"
#include "os/priority.h"
#include "sources/perf/collector.h"
#include "sources/perf/hardware_stacks.h"
#include "sources/source.h"

enum {
	PUMP_WAIT_MS = 100, // The longest that source_operations.pump allows.
	// A thread's samples come from a timer on each CPU, so they are one period apart only on average.
	// A gap of more than this many is taken to be time in the kernel, where that cannot be sampled.
	UNEVENNESS_PERIODS = 4,
};

struct perf_source {
	struct source base;
	VECTOR(const char *) counter_names;
	struct plan plan;
	struct event_fds *event_fds;
	struct batch_queue *batches;
	struct collector *collector;
	struct event_sink sink;

	pthread_t thread;
	bool collecting;
	int stop_fd;
};

static struct perf_source *perf_of(struct source *source)
{
	return (struct perf_source *)source;
}

static void *collect(void *context)
{
	struct perf_source *perf = context;
	struct pollfd waits[] = {{.fd = perf->stop_fd, .events = POLLIN},
				 {.fd = event_fds_fd(perf->event_fds), .events = POLLIN}};

	priority_claim_cpu();
	while (!waits[0].revents) {
		struct timespec pause = {.tv_nsec = (long)collector_round(perf->collector)};

		ppoll(waits, COUNT_OF(waits), &pause, NULL);
	}
	return NULL;
}

static void stop_collecting(struct perf_source *perf)
{
	if (!TAKE_AS(perf->collecting, false))
		return;
	eventfd_write(perf->stop_fd, 1);
	pthread_join(perf->thread, NULL);
}

static bool perf_start(struct source *source, struct source_host host, struct error *err)
{
	struct perf_source *perf = perf_of(source);
	AUTO(priority_boost) struct priority_boost boost = priority_boost_begin();

	perf->sink = perf->plan.branches ? branches_sink(perf->plan.branches, host) : host.sink;
	perf->collector = collector_start(&perf->plan, perf->event_fds, perf->batches, err);
	if (!perf->collector)
		return false;
	vector_for_each (text, &perf->plan.notes)
		event_emit_note(batch_queue_sink(perf->batches), monotonic_ns(), *text);
	perf->collecting = thread_start(&perf->thread, collect, perf, err);
	return perf->collecting;
}

static void tick(const struct perf_source *perf, uint64_t time_ns)
{
	event_emit(perf->sink, &(struct event){.type = EVENT_TICK, .cpu = -1, .time_ns = time_ns});
}

// Where samples in the kernel are dropped, the timeline gives each of the others one period and no more. So
// it must be told of a sample that stands for several.
static void pass_with_period(void *context, const struct event *event)
{
	struct perf_source *perf = context;
	uint64_t *period_ns = &perf->base.info.period_ns, usual_ns = *period_ns;

	if (event->type == EVENT_SAMPLE && event->sample.running)
		*period_ns = event->sample.period;
	event_emit(perf->sink, event);
	*period_ns = usual_ns;
}

static uint64_t deliver(struct perf_source *perf, bool *is_last)
{
	return batch_queue_deliver(
		perf->batches,
		perf->plan.restricted ? (struct event_sink){pass_with_period, perf} : perf->sink, is_last);
}

static enum pump_result perf_pump(struct source *source, int wake_fd, struct error *err)
{
	struct perf_source *perf = perf_of(source);
	struct pollfd waits[] = {{.fd = batch_queue_fd(perf->batches), .events = POLLIN},
				 {.fd = wake_fd, .events = POLLIN}};
	bool is_last = false;

	if (poll(waits, COUNT_OF(waits), PUMP_WAIT_MS) < 0 && errno != EINTR) {
		error_set_errno(err, "waiting for perf events");
		return PUMP_FAILED;
	}

	uint64_t end_ns = deliver(perf, &is_last);

	if (end_ns)
		tick(perf, end_ns);
	return is_last ? PUMP_DONE : PUMP_MORE;
}

static void collect_rest(struct perf_source *perf)
{
	AUTO(priority_boost) struct priority_boost boost = priority_boost_begin();

	stop_collecting(perf);
	collector_finish(perf->collector);
	event_fds_free(TAKE(perf->event_fds)); // The target need not pay for them while the rest is unwound.
}

static bool perf_finish(struct source *source, struct error *err)
{
	struct perf_source *perf = perf_of(source);
	bool is_last;

	(void)err;
	collect_rest(perf);
	deliver(perf, &is_last);
	collector_publish(perf->collector);

	uint64_t end_ns = deliver(perf, &is_last);

	if (perf->plan.branches)
		branches_finish(perf->plan.branches);
	tick(perf, end_ns);
	return true;
}

static void perf_learn_stack_top(struct source *source, int32_t tid, uint64_t sp, uint64_t top)
{
	batch_queue_learn(perf_of(source)->batches, tid, sp, top);
}

static void perf_free(struct source *source)
{
	struct perf_source *perf = perf_of(source);
	AUTO(priority_boost) struct priority_boost boost = priority_boost_begin();

	stop_collecting(perf);
	collector_free(perf->collector);
	event_fds_free(perf->event_fds);
	batch_queue_free(perf->batches);
	plan_free(&perf->plan);
	descriptor_cleanup(&perf->stop_fd);
	vector_free(&perf->counter_names);
	free(perf);
}

static void describe(struct perf_source *perf, const struct record_options *options)
{
	vector_push(&perf->counter_names, "cpu-clock");
	vector_append(&perf->counter_names, options->counters, options->counter_count);
	perf->base.info = (struct source_info){
		.backend = "perf",
		.abilities = ABILITY_RUNNING_STACKS,
		.counters = perf->counter_names.items,
		.counter_count = perf->counter_names.count,
		.period_ns = NS_PER_S / options->frequency_hz,
		.longest_sample_ns =
			perf->plan.restricted ? NS_PER_S / options->frequency_hz * UNEVENNESS_PERIODS : 0,
		.gap_label = perf->plan.restricted ? LABEL_KERNEL : NULL,
		.has_wall_time = true,
		.has_wakers = plan_has(&perf->plan, PLAN_OUTER_WAKES),
	};
}

struct source *perf_source_open(const struct record_options *options, struct error *err)
{
	static const struct source_operations operations = {.start = perf_start,
							    .pump = perf_pump,
							    .finish = perf_finish,
							    .learn_stack_top = perf_learn_stack_top,
							    .free = perf_free};
	struct perf_source *perf = NEW(struct perf_source);
	AUTO(source) struct source *source = &perf->base;
	AUTO(priority_boost) struct priority_boost boost = priority_boost_begin();

	source->operations = &operations;
	perf->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (perf->stop_fd < 0) {
		error_set_errno(err, "making an eventfd");
		return NULL;
	}
	perf->batches = batch_queue_new(err);
	if (!perf->batches || !plan_make(&perf->plan, options, err))
		return NULL;
	perf->event_fds = event_fds_open(&perf->plan, err);
	if (!perf->event_fds)
		return NULL;
	describe(perf, options);
	return TAKE(source);
}
