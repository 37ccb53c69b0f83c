// Looks for slow events as each segment arrives, and decides when they make a file. That happens on the
// worker's thread, so neither the analysis nor the disk delays recording.
#include "session/flight_recorder.h"

#include <libgen.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/number.h"
#include "session/dated_files.h"
#include "session/segment_window.h"

// A file goes on this long after its last event, to show the recovery. It also covers a source's delay in
// reporting an event, which is at most a flush's 250 ms.
static const uint64_t AFTERMATH_NS = 500 * NS_PER_MS;
// Kept beyond --last. The idle rule needs to see a wait recur, and a request or a call is known to be slow
// only when it is over. It is also how long a file waits for a hang or a storm to end.
static const uint64_t RESERVE_NS = 10 * NS_PER_S;
// Events that come soon after a file share the next one, which would otherwise be nearly a copy.
static const uint64_t FILE_GAP_MAX_NS = 5 * NS_PER_S;

struct flight_recorder {
	struct flight_recorder_options options;
	uint64_t longest_trigger_ns; // 0 without triggers.
	_Atomic uint64_t asked_ns;   // 0 unless the user is waiting for a file.

	// The worker's.
	struct segment_window window;
	struct kept_files kept;
	uint64_t settled_ns; // Events until then have been written.
	uint64_t next_file_ns;

	pthread_mutex_t lock; // For the rest.
	VECTOR(char *) news;
	bool has_failed;
	struct error failure;
};

struct flight_recorder *flight_recorder_new(const struct flight_recorder_options *options, struct error *err)
{
	AUTO_FREE char *path = copy_string(options->path);
	const char *folder = dirname(path);
	AUTO_FREE char *inside = format_string("%s/.", folder);

	// The first file may be days away, which is too late to find this out.
	if (eaccess(inside, W_OK | X_OK) != 0) {
		error_set_errno(err, "cannot create files in %s", folder);
		error_advise(err, "choose another place with -o");
		return NULL;
	}
	struct flight_recorder *recorder = NEW(struct flight_recorder);

	recorder->options = *options;
	recorder->kept.limit = options->keep;
	pthread_mutex_init(&recorder->lock, NULL);
	for (int kind = 0; kind < TRIGGER_KIND_COUNT; kind++)
		recorder->longest_trigger_ns =
			MAX(recorder->longest_trigger_ns, options->triggers.slower_than_ns[kind]);
	return recorder;
}

void flight_recorder_free(struct flight_recorder *recorder)
{
	if (!recorder)
		return;
	segment_window_free(&recorder->window);
	kept_files_free(&recorder->kept);
	vector_for_each (text, &recorder->news)
		free(*text);
	vector_free(&recorder->news);
	pthread_mutex_destroy(&recorder->lock);
	free(recorder);
}

static void write_file(struct flight_recorder *recorder, struct profile *profile, const char *trigger)
{
	struct error err;

	profile->info.trigger = catalog_string(profile->catalog, trigger);

	AUTO_FREE char *path = dated_file_write(recorder->options.path, profile, &err);
	if (path)
		kept_files_add(&recorder->kept, path);
	pthread_mutex_lock(&recorder->lock);
	if (path)
		vector_push(&recorder->news, format_string("wrote %s. %s", path, trigger));
	else if (!TAKE_AS(recorder->has_failed, true))
		recorder->failure = err;
	pthread_mutex_unlock(&recorder->lock);
}

// Where the time that can still matter to a search begins.
static uint64_t evidence_start_ns(const struct flight_recorder *recorder)
{
	return saturating_sub(recorder->settled_ns, recorder->longest_trigger_ns + RESERVE_NS);
}

static bool is_due(const struct flight_recorder *recorder, const slow_event_list *events, uint64_t now_ns)
{
	bool is_over = now_ns >= recorder->next_file_ns;

	vector_for_each (event, events)
		is_over &= !event->is_unfinished && event->end_ns + AFTERMATH_NS <= now_ns;
	return is_over || now_ns >= recorder->settled_ns +
					    segment_length_for_window(recorder->options.last_ns) + RESERVE_NS;
}

static void write_events(struct flight_recorder *recorder, const slow_event_list *events)
{
	uint64_t first_ns = UINT64_MAX;

	vector_for_each (event, events)
		first_ns = MIN(first_ns, event->start_ns);

	AUTO(profile) struct profile *profile =
		segment_window_join(&recorder->window, saturating_sub(first_ns, recorder->options.last_ns));
	AUTO_FREE char *text = slow_events_text(profile, events);
	write_file(recorder, profile, text);
	recorder->next_file_ns = profile->info.end_ns + MIN(recorder->options.last_ns, FILE_GAP_MAX_NS);
}

// Events are found afresh each time until they are written, so one that proves idle makes no file.
static void answer_triggers(struct flight_recorder *recorder, bool is_last)
{
	uint64_t now_ns = segment_window_end_ns(&recorder->window);
	AUTO(profile) struct profile *evidence =
		recorder->longest_trigger_ns
			? segment_window_join(&recorder->window, evidence_start_ns(recorder))
			: NULL;
	AUTO(vector) slow_event_list events =
		evidence ? slow_events_find(evidence, &recorder->options.triggers, recorder->settled_ns)
			 : (slow_event_list){0};

	profile_free(TAKE(evidence));
	if (events.count && !is_last && !is_due(recorder, &events, now_ns))
		return;
	if (events.count)
		write_events(recorder, &events);
	recorder->settled_ns = MAX(recorder->settled_ns, saturating_sub(now_ns, AFTERMATH_NS));
}

static void answer_user(struct flight_recorder *recorder, bool is_last)
{
	uint64_t now_ns = segment_window_end_ns(&recorder->window), asked_ns = recorder->asked_ns;

	if (!asked_ns || (asked_ns > now_ns && !is_last))
		return;
	// If the user has asked again meanwhile, that stands.
	atomic_compare_exchange_strong(&recorder->asked_ns, &asked_ns, 0);

	AUTO(profile) struct profile *profile =
		segment_window_join(&recorder->window, saturating_sub(now_ns, recorder->options.last_ns));
	write_file(recorder, profile, "Triggered by SIGUSR2.");
}

static void take_segment(void *context, struct profile *segment)
{
	struct flight_recorder *recorder = context;

	recorder->settled_ns = recorder->settled_ns ?: segment->info.start_ns;
	segment_window_add(&recorder->window, segment);
	answer_user(recorder, false);
	answer_triggers(recorder, false);

	uint64_t first_event_ns =
		recorder->longest_trigger_ns ? evidence_start_ns(recorder) : segment->info.end_ns;
	segment_window_drop_before(&recorder->window,
				   saturating_sub(first_event_ns, recorder->options.last_ns));
}

static struct segment_output begin(void *context, struct profile *profile)
{
	return (struct segment_output){
		.sink = profile_sink(profile), .finish = take_segment, .context = context};
}

struct segment_consumer flight_recorder_consumer(struct flight_recorder *recorder)
{
	return (struct segment_consumer){begin, recorder};
}

void flight_recorder_ask(struct flight_recorder *recorder, uint64_t time_ns)
{
	recorder->asked_ns = time_ns;
}

void flight_recorder_finish(struct flight_recorder *recorder)
{
	answer_user(recorder, true);
	answer_triggers(recorder, true);
}

char *flight_recorder_take_news(struct flight_recorder *recorder)
{
	char *oldest = NULL;

	pthread_mutex_lock(&recorder->lock);
	if (recorder->news.count) {
		oldest = recorder->news.items[0];
		memmove(recorder->news.items, recorder->news.items + 1,
			--recorder->news.count * sizeof(oldest));
	}
	pthread_mutex_unlock(&recorder->lock);
	return oldest;
}

bool flight_recorder_check(struct flight_recorder *recorder, struct error *err)
{
	pthread_mutex_lock(&recorder->lock);
	bool has_failed = recorder->has_failed;

	if (has_failed)
		*err = recorder->failure;
	pthread_mutex_unlock(&recorder->lock);
	return !has_failed;
}
