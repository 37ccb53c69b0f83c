// Decides when to flush, when to cut, and when to name binaries early.
#include "session/segmenter.h"

#include <malloc.h>
#include <stdatomic.h>

#include "base/number.h"
#include "session/segment_worker.h"

// With the delay before a source notices a long wait, this keeps what a kill can cost under a second.
static const uint64_t FLUSH_INTERVAL_NS = 250 * NS_PER_MS;
// A table that grows leaves its old place in the heap resident, until the heap is trimmed.
static const uint64_t TRIM_INTERVAL_NS = 10 * NS_PER_S;

struct segmenter {
	struct segmenter_options options;
	struct segment_worker *worker;
	struct profile_segment current;
	struct segment_output output;
	uint64_t next_flush_ns, next_cut_ns, next_trim_ns;
	uint64_t extra_cut_ns; // 0 for none.

	// One batch of frames at a time is named early: see session/held_binaries.h.
	bool awaits_names;
	bool names_are_stale;          // Their segment has ended since.
	struct profile *_Atomic named; // The worker's answer.
};

static void begin_segment(struct segmenter *segmenter)
{
	struct segment_consumer consumer = segmenter->options.consumer;

	segmenter->current = (struct profile_segment){.profile = profile_new()};
	segmenter->output = consumer.begin(consumer.context, segmenter->current.profile);
}

struct segmenter *segmenter_start(const struct segmenter_options *options, struct error *err)
{
	AUTO(segmenter) struct segmenter *segmenter = NEW(struct segmenter);

	segmenter->options = *options;
	segmenter->worker = segment_worker_start(&options->read, options->progress, err);
	if (!segmenter->worker)
		return NULL;
	segmenter->next_cut_ns = options->length_ns ? monotonic_ns() + options->length_ns : UINT64_MAX;
	segmenter->next_trim_ns = monotonic_ns() + TRIM_INTERVAL_NS;
	begin_segment(segmenter);
	return TAKE(segmenter);
}

void segmenter_free(struct segmenter *segmenter)
{
	if (!segmenter)
		return;
	segment_worker_free(segmenter->worker);
	profile_segment_free(&segmenter->current);
	profile_free(segmenter->named);
	free(segmenter);
}

struct profile_sink segmenter_sink(const struct segmenter *segmenter)
{
	return segmenter->output.sink;
}

static void flush(const struct segmenter *segmenter)
{
	if (segmenter->output.flush)
		segmenter->output.flush(segmenter->output.context);
}

static bool cut(struct segmenter *segmenter, struct session *session, struct error *err)
{
	struct profile_segment ended = segmenter->current;
	struct segment_output its_output = segmenter->output;

	if (!session_cut(session, err))
		return false;
	flush(segmenter);
	begin_segment(segmenter);
	session_hand_over(session, &ended, &segmenter->output.sink);
	if (ended.profile->info.end_ns >= segmenter->extra_cut_ns)
		segmenter->extra_cut_ns = 0;
	segment_worker_add(segmenter->worker, ended, its_output);
	segmenter->names_are_stale = segmenter->awaits_names;
	segmenter->next_flush_ns = 0;
	while (segmenter->next_cut_ns <= monotonic_ns())
		segmenter->next_cut_ns += segmenter->options.length_ns;
	return true;
}

static void answer_with_names(void *context, struct profile *named)
{
	((struct segmenter *)context)->named = named;
}

static void name_binaries_early(struct segmenter *segmenter, struct held_binaries held)
{
	AUTO(profile) struct profile *named = atomic_exchange(&segmenter->named, NULL);

	if (named) {
		if (!segmenter->names_are_stale)
			held_binaries_take_names(held, named);
		segmenter->awaits_names = segmenter->names_are_stale = false;
	}
	if (segmenter->awaits_names || !held_binaries_are_many(held) ||
	    segment_worker_is_full(segmenter->worker))
		return;
	segmenter->awaits_names = true;
	segment_worker_add(segmenter->worker, held_binaries_copy_unnamed(held),
			   (struct segment_output){.finish = answer_with_names, .context = segmenter});
}

bool segmenter_update(struct segmenter *segmenter, struct session *session, struct error *err)
{
	struct held_binaries held = session_binaries(session);
	uint64_t now_ns = monotonic_ns();
	bool is_due = now_ns >= segmenter->next_cut_ns ||
		      (segmenter->extra_cut_ns && held.info->end_ns >= segmenter->extra_cut_ns);

	// A source may deliver its first events late, and a segment without any would have no time of its
	// own.
	if (is_due && held.info->end_ns > held.info->start_ns) {
		if (!segment_worker_is_full(segmenter->worker)) {
			if (!cut(segmenter, session, err))
				return false;
		} else if (segmenter->options.are_files) {
			profile_note(held.catalog, held.info,
				     "A file is longer than --rotate asks, as the frames of earlier ones "
				     "were still being named.");
		}
	}
	name_binaries_early(segmenter, held);
	if (now_ns >= segmenter->next_flush_ns) {
		session_checkpoint(session);
		flush(segmenter);
		segmenter->next_flush_ns = now_ns + FLUSH_INTERVAL_NS;
	}
	if (now_ns >= segmenter->next_trim_ns) {
		malloc_trim(0);
		segmenter->next_trim_ns = now_ns + TRIM_INTERVAL_NS;
	}
	return true;
}

void segmenter_cut_at(struct segmenter *segmenter, uint64_t time_ns)
{
	segmenter->extra_cut_ns = time_ns;
}

void segmenter_finish(struct segmenter *segmenter, struct session *session)
{
	struct profile_segment last = TAKE_AS(segmenter->current, (struct profile_segment){0});

	flush(segmenter);
	session_hand_over(session, &last, NULL);
	segment_worker_finish(segmenter->worker, last, segmenter->output);
}
