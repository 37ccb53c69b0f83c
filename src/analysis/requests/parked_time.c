// Compares the samples of tasks that fall inside slow requests with those that do not.
#include "analysis/requests/parked_time.h"

#include "analysis/frame_families.h"
#include "analysis/waits/task_reasons.h"
#include "base/number.h"

struct window {
	uint64_t from_ns, to_ns;
};

typedef VECTOR(struct window) window_list;

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct window *)a)->from_ns, ((const struct window *)b)->from_ns);
}

static int compare_with_time(const void *time_ns, const void *element)
{
	const struct window *window = element;

	return (*(const uint64_t *)time_ns > window->to_ns) - (*(const uint64_t *)time_ns < window->from_ns);
}

// The times at which any of them lasted, in order. Returns their length.
static uint64_t find_windows(const request_list *requests, window_list *windows)
{
	uint64_t length_ns = 0;
	size_t kept = 0;

	vector_for_each (request, requests)
		vector_push(windows, (struct window){(*request)->start_ns,
						     (*request)->start_ns + (*request)->duration_ns});
	vector_sort(windows, compare_starts);
	vector_for_each (window, windows) {
		if (kept && window->from_ns <= windows->items[kept - 1].to_ns)
			windows->items[kept - 1].to_ns = MAX(windows->items[kept - 1].to_ns, window->to_ns);
		else
			windows->items[kept++] = *window;
	}
	windows->count = kept;
	vector_for_each (window, windows)
		length_ns += window->to_ns - window->from_ns;
	return length_ns;
}

static bool serves_request(const struct paths *paths, path_id path, const char *group)
{
	for (; path; path = paths->nodes.items[path].caller)
		if ((families_of_path(paths, path) & IN_FAMILY(SERVES_REQUEST)) ||
		    strcmp(path_function(paths, path)->name, group) == 0)
			return true;
	return false;
}

static bool is_task_of(const struct profile *profile, const struct interval *sample,
		       const struct request *request)
{
	return sample->counter != WALL_TIME && request->thread != NO_THREAD &&
	       profile->threads.items[sample->thread].pid == profile->threads.items[request->thread].pid &&
	       strcmp(catalog_text(profile->catalog, profile->info.counters.items[sample->counter].name),
		      TASKS_EVENT_NAME) == 0;
}

bool parked_time_find(const struct selection *selection, struct collapsed_paths *collapsed_paths,
		      const request_list *slow, struct extra_time *found)
{
	const struct profile *profile = selection->profile;
	AUTO(vector) window_list windows = {0};
	AUTO(id_map) struct id_map inside = {0};
	AUTO(id_map) struct id_map outside = {0}; // Weights by path.
	uint64_t inside_ns = find_windows(slow, &windows), total_ns = 0;
	uint64_t outside_ns = saturating_sub(profile->info.end_ns - profile->info.start_ns, inside_ns);
	struct id_entry best = {0};

	if (!slow->count || !windows.items)
		return false;
	vector_for_each (request, slow)
		total_ns += (*request)->duration_ns;
	vector_for_each (sample, &profile->intervals) {
		path_id path = is_task_of(profile, sample, slow->items[0])
				       ? paths_of_stack(selection->paths, sample->stack)
				       : 0;

		if (!path || !serves_request(selection->paths, path,
					     catalog_text(profile->catalog, slow->items[0]->group)))
			continue;

		struct id_map *weights = bsearch(&sample->end_ns, windows.items, windows.count,
						 sizeof(*windows.items), compare_with_time)
						 ? &inside
						 : &outside;
		id_map_set(weights, path, id_map_get(weights, path) + sample->weight);
	}
	id_map_for_each (entry, &inside) {
		uint64_t extra_ns = saturating_sub(
			entry->value, scale(id_map_get(&outside, entry->key), inside_ns, outside_ns));

		// With few samples, a task that is always there would seem to be there more by chance.
		if (extra_ns > MAX(best.value, entry->value / 2))
			best = (struct id_entry){.key = entry->key, .value = extra_ns};
	}
	if (!best.value)
		return false;

	struct parking parking = parking_of_path(selection->paths, (path_id)best.key);
	*found = (struct extra_time){.extra_ns = MIN(best.value, total_ns) / slow->count,
				     .state = STATE_BLOCKED,
				     .path = collapsed_path_of(collapsed_paths, parking.telling),
				     .parking = task_reason_phrase(parking.reason),
				     .other_thread = NO_THREAD};
	return true;
}
