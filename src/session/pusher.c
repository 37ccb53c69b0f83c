// Segments are encoded on the worker's thread, and sent from the queue's.
#include "session/pusher.h"

#include <pthread.h>

// Compressed, so some 20 minutes of a busy host: see docs/guide/fleets.md.
enum { QUEUE_BYTES_MAX = 16 << 20 };
// Notes name processes and binaries, so a long run could have any number.
enum { NOTES_MAX = 100 };

struct pusher {
	const struct pusher_options *options;
	struct send_queue *queue;
	struct segment_consumer next;
	struct service_names services; // The worker's.

	pthread_mutex_t lock; // For the rest.
	struct intern_table notes;
	size_t notes_taken;
};

// One segment's two ways: into its own profile, to be pushed, and to the next consumer.
struct tee {
	struct pusher *pusher;
	struct profile_sink kept;
	struct segment_output next;
};

struct pusher *pusher_start(const struct pusher_options *options, struct error *err)
{
	struct send_queue *queue = send_queue_start(&options->server, QUEUE_BYTES_MAX, err);

	if (!queue)
		return NULL;
	struct pusher *pusher = NEW(struct pusher);

	*pusher = (struct pusher){.options = options, .queue = queue, .lock = PTHREAD_MUTEX_INITIALIZER};
	return pusher;
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	send_queue_free(pusher->queue);
	service_names_free(&pusher->services);
	intern_table_free(&pusher->notes);
	free(pusher);
}

static void push_service(struct pusher *pusher, const struct selection *selection,
			 const struct service_sample *samples, size_t count)
{
	const struct pusher_options *options = pusher->options;
	const struct push_format *format = options->server.format;
	const struct profile *profile = selection->profile;
	AUTO(vector) VECTOR(struct label) labels = {0};
	AUTO(vector) push_requests requests = {0};

	vector_push(&labels, (struct label){format->service_key,
					    service_names_get(&pusher->services, samples->service)});
	vector_push(&labels,
		    (struct label){format->host_key,
				   options->host ?: catalog_text(profile->catalog, profile->info.host)});
	vector_append(&labels, options->labels.items, options->labels.count);
	push_format_encode(format,
			   (struct push_part){selection, labels.items, labels.count, samples, count,
					      profile->info.start_unix_ns},
			   &requests);
	vector_for_each (request, &requests)
		send_queue_add(pusher->queue, *request);
}

static void push(struct pusher *pusher, const struct profile *profile)
{
	struct query query = {.idle = pusher->options->idle, .not_idle = pusher->options->not_idle};
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);

	if (!selection)
		return;

	AUTO(vector) service_samples samples =
		service_samples_find(selection, &pusher->services, pusher->options->service);
	for (size_t first = 0, end = 0; first < samples.count; first = end) {
		while (end < samples.count && samples.items[end].service == samples.items[first].service)
			end++;
		push_service(pusher, selection, samples.items + first, end - first);
	}
}

static void keep_notes(struct pusher *pusher, const struct profile *profile)
{
	pthread_mutex_lock(&pusher->lock);
	vector_for_each (note, &profile->info.notes) {
		const char *text = catalog_text(profile->catalog, *note);

		if (pusher->notes.values.count < NOTES_MAX)
			intern(&pusher->notes, text, strlen(text));
	}
	pthread_mutex_unlock(&pusher->lock);
}

static void tee_thread(void *context, uint32_t index, const struct thread *thread)
{
	struct tee *tee = context;

	tee->kept.thread(tee->kept.context, index, thread);
	if (tee->next.finish)
		tee->next.sink.thread(tee->next.sink.context, index, thread);
}

static void tee_interval(void *context, const struct interval *interval)
{
	struct tee *tee = context;

	tee->kept.interval(tee->kept.context, interval);
	if (tee->next.finish)
		tee->next.sink.interval(tee->next.sink.context, interval);
}

static void pass_on_call(void *context, const struct slow_syscall *call)
{
	struct tee *tee = context;

	if (tee->next.finish)
		tee->next.sink.call(tee->next.sink.context, call);
}

// A wait inside a request is never idle.
static void tee_request(void *context, const struct request *request)
{
	struct tee *tee = context;

	tee->kept.request(tee->kept.context, request);
	if (tee->next.finish)
		tee->next.sink.request(tee->next.sink.context, request);
}

static void pass_on_flush(void *context)
{
	struct tee *tee = context;

	tee->next.flush(tee->next.context);
}

static void finish(void *context, struct profile *profile)
{
	AUTO_FREE struct tee *tee = context;

	push(tee->pusher, profile);
	keep_notes(tee->pusher, profile);
	if (tee->next.finish)
		tee->next.finish(tee->next.context, profile);
	else
		profile_free(profile);
}

static struct segment_output begin(void *context, struct profile *profile)
{
	struct pusher *pusher = context;
	struct tee *tee = NEW(struct tee);

	*tee = (struct tee){.pusher = pusher, .kept = profile_sink(profile)};
	if (pusher->next.begin)
		tee->next = pusher->next.begin(pusher->next.context, profile);
	return (struct segment_output){{tee_thread, tee_interval, pass_on_call, tee_request, tee},
				       tee->next.flush ? pass_on_flush : NULL,
				       finish,
				       tee};
}

struct segment_consumer pusher_consumer(struct pusher *pusher, struct segment_consumer next)
{
	pusher->next = next;
	return (struct segment_consumer){begin, pusher};
}

void pusher_finish(struct pusher *pusher)
{
	send_queue_finish(pusher->queue);
}

struct push_status pusher_status(struct pusher *pusher)
{
	return send_queue_status(pusher->queue);
}

const char *pusher_take_note(struct pusher *pusher)
{
	const char *note = NULL;

	pthread_mutex_lock(&pusher->lock);
	if (pusher->notes_taken < pusher->notes.values.count)
		note = pusher->notes.values.items[pusher->notes_taken++].bytes;
	pthread_mutex_unlock(&pusher->lock);
	return note;
}
