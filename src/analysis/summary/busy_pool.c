// Finds the threads that begin in the function that runs a pool's jobs, and weighs their time in jobs.
#include "analysis/summary/busy_pool.h"

#include "analysis/frame_families.h"
#include "analysis/summary/function_text.h"
#include "analysis/summary/overview.h"
#include "base/number.h"
#include "base/text.h"

enum {
	// By Erlang's formula, 60% of jobs that come at random then have to queue for a pool of four.
	BUSY_PERCENT = 80,
	NAME_WIDTH = 50,
};

// What a path passes through. Each is 0 where it has none.
struct pool_place {
	path_id entry; // The thread's first function.
	path_id job;   // The first function of a job that `entry` called, below the pool's own.
};

struct pool {
	int32_t pid;
	path_id entry;
	uint32_t threads;
	uint64_t busy_ns;
};

static bool runs_job(const struct paths *paths, path_id path)
{
	return families_of_path(paths, path) & IN_FAMILY(POOL_JOB);
}

// A caller's ID is less than its callee's, so one pass does. NULL if there is no job.
static struct pool_place *find_places(const struct paths *paths)
{
	AUTO_FREE struct pool_place *places = allocate(paths->nodes.count, sizeof(*places));
	bool has_job = false;

	for (path_id path = 1; path < paths->nodes.count; path++) {
		path_id caller = paths->nodes.items[path].caller;
		struct pool_place place = places[caller];

		if (!place.entry)
			place.entry = families_of_path(paths, path) & IN_FAMILY(START_UP) ? 0 : path;
		// Without a name, the idle threads' address in the first function is not the busy ones'.
		else if (caller == place.entry && path_function(paths, caller)->named)
			place.job = runs_job(paths, path) ? path : 0;
		else if (caller == place.job && runs_job(paths, caller))
			place.job = path;
		has_job |= place.job != 0;
		places[path] = place;
	}
	return has_job ? TAKE(places) : NULL;
}

// Adds the thread if it is one of the pool's, and its time to `jobs`, by function.
static void add_thread(const struct selection *selection, const struct pool_place *places, uint32_t thread,
		       struct pool *pool, struct id_map *jobs)
{
	bool belongs = false;

	for (size_t i = selection->first_slice[thread]; i < selection->first_slice[thread + 1]; i++) {
		struct pool_place place = places[selection->picks.items[i].path];

		belongs |= place.entry == pool->entry;
		if (place.entry != pool->entry || !place.job)
			continue;
		function_id function = selection->paths->nodes.items[place.job].function;
		uint64_t weight = selection_slice(selection, i).weight;

		pool->busy_ns += weight;
		id_map_set(jobs, function, id_map_get(jobs, function) + weight);
	}
	pool->threads += belongs;
}

// That of the thread with the most time in jobs.
static struct pool find_pool(const struct selection *selection, const struct pool_place *places)
{
	struct pool pool = {0};
	uint64_t most_ns = 0;

	for (uint32_t thread = 0; thread < selection->profile->threads.count; thread++) {
		uint64_t busy_ns = 0;

		for (size_t i = selection->first_slice[thread]; i < selection->first_slice[thread + 1]; i++) {
			struct pool_place place = places[selection->picks.items[i].path];

			busy_ns += place.job ? selection_slice(selection, i).weight : 0;
			if (busy_ns > most_ns) {
				most_ns = busy_ns;
				pool = (struct pool){.pid = selection->profile->threads.items[thread].pid,
						     .entry = place.entry};
			}
		}
	}
	return pool;
}

// ", mostly in deflate", or "".
static char *main_job_text(const struct paths *paths, const struct id_map *jobs, uint64_t busy_ns)
{
	id_map_for_each (job, jobs)
		if (job->value > busy_ns / 2) {
			AUTO_FREE char *name = function_text(&paths->functions.items[job->key], NAME_WIDTH);

			return format_string(", mostly in %s", name);
		}
	return copy_string("");
}

void say_busy_pool(struct verdict *verdict, const struct overview *overview)
{
	const struct selection *selection = overview->selection;

	// A filter may have left out the threads that were spare.
	if (selection->query->view != VIEW_WALL || selection->counter != WALL_TIME ||
	    query_is_filtered(selection->query))
		return;
	AUTO_FREE struct pool_place *places = find_places(selection->paths);
	AUTO(id_map) struct id_map jobs = {0};
	struct pool pool = places ? find_pool(selection, places) : (struct pool){0};

	for (uint32_t thread = 0; pool.entry && thread < selection->profile->threads.count; thread++)
		if (selection->profile->threads.items[thread].pid == pool.pid)
			add_thread(selection, places, thread, &pool, &jobs);

	uint64_t whole_ns = (selection->to_ns - selection->from_ns) * pool.threads;
	if (pool.busy_ns <= scale(whole_ns, BUSY_PERCENT, 100))
		return;
	AUTO_FREE char *job = main_job_text(selection->paths, &jobs, pool.busy_ns);

	vector_push(&verdict->sentences,
		    format_string(
			    "The thread pool of %u was busy %s of the time%s, so any other job had to queue.",
			    pool.threads, format_share(pool.busy_ns, whole_ns).text, job));
}
