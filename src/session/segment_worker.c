// The queue of segments, and the names that one segment passes on to the next.
#include "session/segment_worker.h"

#include <stdatomic.h>

#include "base/work_queue.h"
#include "session/symbolizer.h"
#include "symbols/debuginfod.h"

// Each holds a catalog. A few ride out one slow segment; more would not help a worker that is always behind.
enum { QUEUED_SEGMENTS_MAX = 4 };

struct segment_worker {
	struct work_queue *queue;
	struct symbolizer_options naming;
	struct progress progress;
	atomic_bool is_finishing; // The other thread only waits, so the terminal is free.
	struct debuginfod *servers;
	struct catalog *known; // The last segment's named frames. Most come again, and naming is slow.
};

struct job {
	struct segment_worker *worker;
	struct profile_segment segment;
	struct segment_output output;
};

static void report_if_finishing(void *context, const char *activity, uint64_t done, uint64_t total)
{
	struct segment_worker *worker = context;

	if (worker->is_finishing)
		progress_report(worker->progress, activity, done, total);
}

struct segment_worker *segment_worker_start(const struct read_options *read, struct progress progress,
					    struct error *err)
{
	struct work_queue *queue = work_queue_start(QUEUED_SEGMENTS_MAX, err);

	if (!queue)
		return NULL;
	struct segment_worker *worker = NEW(struct segment_worker);

	worker->queue = queue;
	worker->naming = (struct symbolizer_options){
		.read = *read, .live = true, .progress = {report_if_finishing, worker}};
	worker->progress = progress;
	worker->servers = debuginfod_new(worker->naming.progress);
	return worker;
}

void segment_worker_free(struct segment_worker *worker)
{
	if (!worker)
		return;
	work_queue_free(worker->queue);
	debuginfod_free(worker->servers);
	catalog_free(worker->known);
	free(worker);
}

static void reuse_names(struct catalog *catalog, struct catalog *known)
{
	AUTO(catalog_remap) struct catalog_remap there = catalog_remap_start(known, catalog);

	for (frame_id frame = 1; frame < catalog->frames.count; frame++)
		if (frame_awaits_binary(&catalog->frames.items[frame]))
			remap_frame(&there, frame);

	AUTO(catalog_remap) struct catalog_remap back = catalog_remap_start(catalog, known);
	for (frame_id frame = 1; frame < catalog->frames.count; frame++)
		remap_frame(&back, there.frames[frame]);
}

// A frame without a name is looked up again, so that each segment has its own note on why.
static struct catalog *copy_named_frames(const struct catalog *catalog)
{
	struct catalog *known = catalog_new();
	AUTO(catalog_remap) struct catalog_remap remap = catalog_remap_start(known, catalog);

	for (frame_id frame = 1; frame < catalog->frames.count; frame++)
		if (frame_key_is_in_binary(catalog->frames.items[frame].key) &&
		    catalog->frames.items[frame].symbol_count)
			remap_frame(&remap, frame);
	return known;
}

static void process(void *context)
{
	AUTO_FREE struct job *job = context;
	struct segment_worker *worker = job->worker;
	struct profile *profile = job->segment.profile;

	debuginfod_renew(worker->servers);
	if (worker->known)
		reuse_names(profile->catalog, worker->known);
	symbolizer_name_segment(&worker->naming, &job->segment, worker->servers);
	catalog_free(TAKE(worker->known));
	// After a failed download, a later try may find fuller names.
	if (!worker->is_finishing && !debuginfod_problem(worker->servers))
		worker->known = copy_named_frames(profile->catalog);
	profile_finish(profile);
	job->output.finish(job->output.context, TAKE(job->segment.profile));
	profile_segment_free(&job->segment);
}

static struct job *new_job(struct segment_worker *worker, struct profile_segment segment,
			   struct segment_output output)
{
	struct job *job = NEW(struct job);

	*job = (struct job){worker, segment, output};
	return job;
}

bool segment_worker_is_full(struct segment_worker *worker)
{
	return work_queue_is_full(worker->queue);
}

void segment_worker_add(struct segment_worker *worker, struct profile_segment segment,
			struct segment_output output)
{
	work_queue_add(worker->queue, process, new_job(worker, segment, output), 1);
}

void segment_worker_finish(struct segment_worker *worker, struct profile_segment last,
			   struct segment_output output)
{
	worker->is_finishing = true;
	work_queue_free(TAKE(worker->queue));
	process(new_job(worker, last, output));
}
