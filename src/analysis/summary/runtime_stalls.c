// Marks each path by what lies above it, and takes the thread with the most time on the marked ones.
#include "analysis/summary/runtime_stalls.h"

#include "analysis/frame_families.h"
#include "analysis/summary/place_text.h"
#include "analysis/waits/idle.h"
#include "base/number.h"
#include "base/text.h"

enum mark {
	IN_LOOP = 1 << 0,
	IN_PROGRAM = 1 << 1, // Under an interpreted function.
	IN_CALLBACK = 1 << 2,
	IN_PAUSE = 1 << 3, // Collecting on a thread that runs the program, and not on a helper.
};

// A healthy service has a few per cent of pauses, and its loop has time to spare.
enum { PAUSED_PERCENT = 10, BLOCKED_PERCENT = 50 };

struct stall {
	uint32_t thread;
	uint64_t weight;
	struct place place; // Without text unless it has half of the weight.
};

struct marked_paths {
	uint8_t *marks;
	path_id *places; // The innermost interpreted function on the path, or 0.
};

// A caller's ID is less than its callee's, so one pass does.
static void mark_paths(const struct paths *paths, struct marked_paths marked)
{
	for (path_id path = 1; path < paths->nodes.count; path++) {
		path_id caller = paths->nodes.items[path].caller;
		const struct function *function = path_function(paths, path);
		family_set families = function->is_of_interpreter ? families_of_path(paths, path) : 0;
		bool is_interpreted = function->is_of_interpreter && function->kind == FUNCTION_JIT;
		unsigned marks = marked.marks[caller];

		if (families & IN_FAMILY(RUNS_CALLBACKS))
			marks |= IN_LOOP;
		if (is_interpreted)
			marks |= IN_PROGRAM | (marks & IN_LOOP ? IN_CALLBACK : 0);
		if (marks && families & IN_FAMILY(COLLECTOR))
			marks |= IN_PAUSE;
		marked.marks[path] = (uint8_t)marks;
		marked.places[path] = is_interpreted ? path : marked.places[caller];
	}
}

static void weigh_thread(const struct overview *overview, struct marked_paths marked, enum mark mark,
			 uint32_t thread, struct id_map *weights, uint64_t *total)
{
	const struct selection *selection = overview->selection;

	for (size_t i = selection->first_slice[thread]; i < selection->first_slice[thread + 1]; i++) {
		path_id path = selection->picks.items[i].path, place = marked.places[path];

		if (!(marked.marks[path] & mark) ||
		    (mark != IN_PAUSE && overview->rows.judgements[i] == JUDGED_IDLE))
			continue;
		uint64_t weight = selection_slice(selection, i).weight;

		*total += weight;
		if (weights && place)
			id_map_set(weights, place, id_map_get(weights, place) + weight);
	}
}

static struct stall find_stall(const struct overview *overview, struct marked_paths marked, enum mark mark,
			       unsigned least_percent)
{
	const struct selection *selection = overview->selection;
	AUTO(collapsed_paths) struct collapsed_paths collapsed = {.paths = selection->paths};
	AUTO(vector) VECTOR(struct branch) branches = {0};
	AUTO(id_map) struct id_map weights = {0};
	struct stall stall = {0};
	uint64_t total = 0;

	for (uint32_t thread = 0; thread < selection->profile->threads.count; thread++, total = 0) {
		weigh_thread(overview, marked, mark, thread, NULL, &total);
		if (total > stall.weight)
			stall = (struct stall){.thread = thread, .weight = total};
	}
	if (stall.weight <= scale(selection->to_ns - selection->from_ns, least_percent, 100))
		return (struct stall){0};
	weigh_thread(overview, marked, mark, stall.thread, &weights, &total);
	id_map_for_each (entry, &weights)
		vector_push(&branches,
			    (struct branch){.collapsed = collapsed_path_of(&collapsed, (path_id)entry->key),
					    .weight = entry->value});
	if (!branches.count)
		return stall;
	stall.place = place_of_branches(selection, branches.items, branches.count, false);
	if (!stall.place.call_site || stall.place.weight < stall.weight / 2)
		free(TAKE(stall.place.text));
	return stall;
}

// " of thread 4711", unless it is the first.
static struct short_text thread_suffix(const struct selection *selection, uint32_t thread)
{
	struct short_text suffix = {""};

	if (thread)
		snprintf(suffix.text, sizeof(suffix.text), " of thread %d",
			 selection->profile->threads.items[thread].tid);
	return suffix;
}

void say_runtime_stalls(struct verdict *verdict, const struct overview *overview)
{
	const struct selection *selection = overview->selection;
	uint64_t length_ns = selection->to_ns - selection->from_ns;

	if (!selection->paths->has_interpreter || selection->query->view != VIEW_WALL)
		return;
	AUTO_FREE uint8_t *marks = allocate(selection->paths->nodes.count, sizeof(*marks));
	AUTO_FREE path_id *places = allocate(selection->paths->nodes.count, sizeof(*places));
	struct marked_paths marked = {marks, places};

	mark_paths(selection->paths, marked);
	struct stall paused = find_stall(overview, marked, IN_PAUSE, PAUSED_PERCENT);
	struct stall blocked = find_stall(overview, marked, IN_CALLBACK, BLOCKED_PERCENT);
	AUTO_FREE char *paused_text = paused.place.text;
	AUTO_FREE char *blocked_text = blocked.place.text;

	if (paused.weight)
		vector_push(&verdict->sentences,
			    format_string("Pauses for garbage collection took %s of the time%s%s%s.",
					  format_share(paused.weight, length_ns).text,
					  thread_suffix(selection, paused.thread).text,
					  paused_text ? ", and began mostly " : "", paused_text ?: ""));
	if (blocked_text)
		vector_push(&verdict->sentences,
			    format_string("The event loop%s was blocked %s of the time, mostly %s.",
					  thread_suffix(selection, blocked.thread).text,
					  format_share(blocked.weight, length_ns).text, blocked_text));
}
