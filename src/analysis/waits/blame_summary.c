// Runs the blame walk for a set of waits, and groups the result by thread name and path.
#include "analysis/waits/blame_summary.h"

#include "base/number.h"

enum {
	// Shares are shown in whole percents. These limits leave 16,384 moments or more, so that a share's
	// standard error is under half a percent.
	STEP_LIMIT = 1 << 18,
	SLICES_MAX = 1 << 15,
	// A blocker is shown by the deepest path that has this much of its weight. Above a half, only one
	// can.
	MOST_PERCENT = 70,
	SMALLEST_PERCENT = 1, // A row with less of the time that is not idle would show as 0%.
};

struct group {
	struct blocker blocker;
	uint64_t state_weight[STATE_COUNT];
};

struct grouping {
	const struct paths *paths;
	VECTOR(struct group) groups;
	struct id_map index;   // From name and root to the group's index plus one.
	struct id_map weights; // From name and collapsed path to the weight there and below.
};

static struct group *group_of(struct grouping *grouping, string_id name, path_id collapsed)
{
	while (grouping->paths->nodes.items[collapsed].caller)
		collapsed = grouping->paths->nodes.items[collapsed].caller;

	uint64_t key = (uint64_t)name << 32 | collapsed;
	if (!id_map_get(&grouping->index, key)) {
		vector_push(&grouping->groups,
			    (struct group){.blocker = {.name = name, .collapsed = collapsed}});
		id_map_set(&grouping->index, key, grouping->groups.count);
	}
	return &grouping->groups.items[id_map_get(&grouping->index, key) - 1];
}

static void add_to_group(struct grouping *grouping, const struct slice *slice, path_id collapsed)
{
	struct group *group = group_of(grouping, slice->name, collapsed);

	group->blocker.weight += slice->weight;
	group->state_weight[slice->state] += slice->weight;
	if (group->state_weight[slice->state] > group->state_weight[group->blocker.state])
		group->blocker.state = slice->state;
	for (; collapsed; collapsed = grouping->paths->nodes.items[collapsed].caller) {
		uint64_t key = (uint64_t)slice->name << 32 | collapsed;

		id_map_set(&grouping->weights, key, id_map_get(&grouping->weights, key) + slice->weight);
	}
}

static void deepen_collapsed_paths(struct grouping *grouping)
{
	const struct path_node *nodes = grouping->paths->nodes.items;

	id_map_for_each (entry, &grouping->weights) {
		path_id collapsed = (path_id)entry->key;
		struct blocker *blocker =
			&group_of(grouping, (string_id)(entry->key >> 32), collapsed)->blocker;

		if (entry->value > scale(blocker->weight, MOST_PERCENT, 100) &&
		    nodes[collapsed].depth > nodes[blocker->collapsed].depth)
			blocker->collapsed = collapsed;
	}
}

static int compare_blockers(const void *left, const void *right)
{
	const struct blocker *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->collapsed, b->collapsed);
}

// Leaves out the slices of thread `except`. Above SLICES_MAX, slices are sampled: their weights are added up,
// and the slice at which the sum passes a multiple of `grain` gets that much.
static struct blame_summary sum_up(struct collapsed_paths *collapsed_paths, const slice_list *slices,
				   uint32_t except)
{
	struct grouping grouping = {.paths = collapsed_paths->paths};
	struct blame_summary cause = {0};
	uint64_t owed = 0;

	vector_for_each (slice, slices)
		cause.weight += slice->thread == except ? 0 : slice->weight;

	uint64_t grain = slices->count > SLICES_MAX ? cause.weight / SLICES_MAX + 1 : 1;
	vector_for_each (each, slices) {
		struct slice slice = *each;

		owed += slice.thread == except ? 0 : slice.weight;
		slice.weight = owed - owed % grain;
		owed -= slice.weight;
		if (!slice.weight)
			continue;

		struct paths *paths = collapsed_paths->paths;
		path_id path = paths_of_stack(paths, slice.stack);
		path_id collapsed =
			collapsed_path_library_entry(paths, collapsed_path_of(collapsed_paths, path));
		add_to_group(&grouping, &slice, path_keep_ending(paths, collapsed, path));
	}
	deepen_collapsed_paths(&grouping);
	vector_for_each (group, &grouping.groups)
		vector_push(&cause.blockers, group->blocker);
	vector_sort(&cause.blockers, compare_blockers);
	vector_free(&grouping.groups);
	id_map_free(&grouping.index);
	id_map_free(&grouping.weights);
	return cause;
}

static struct blame_summary explain_profile_row(const struct selection *selection,
						struct collapsed_paths *collapsed_paths,
						const uint32_t *of_slice, const struct profile_row *row,
						struct wakeup_graph *graph)
{
	AUTO(vector) slice_list waits = {0};
	AUTO(vector) slice_list charged = {0};

	for (size_t i = 0; i < selection->picks.count; i++) {
		if (of_slice[i] != row->id)
			continue;

		// A wait that a timer or its process's exit ended would be charged to itself.
		struct slice wait = selection_slice(selection, i);
		if (wait.interval->waker_kind == WAKER_THREAD &&
		    !wakeup_graph_was_killed(graph, wait.interval))
			vector_push(&waits, wait);
	}
	wakeup_graph_blame(graph, &waits, STEP_LIMIT, &charged);

	struct blame_summary cause = sum_up(collapsed_paths, &charged, NO_THREAD);
	cause.row = row;
	return cause;
}

// Whether other threads kept the first one waiting for over a quarter of its time. With less, its critical
// path would mostly repeat its own rows.
static bool first_thread_delegates(const struct selection *selection)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < selection->picks.count; i++) {
		struct slice slice = selection_slice(selection, i);

		if (slice.thread != 0)
			break;
		weight += slice.interval->waker_kind == WAKER_THREAD ? slice.weight : 0;
	}
	return weight > selection->threads[0].weight / 4;
}

struct blame_summaries blame_summaries_find(const struct selection *selection,
					    struct collapsed_paths *collapsed_paths,
					    const struct profile_rows *rows, size_t limit)
{
	uint64_t active = rows->class_weight[ROW_RUNNING] + rows->class_weight[ROW_WAIT];
	struct blame_summaries causes = {0};

	if (!selection->profile->info.has_wakers || selection->query->view != VIEW_WALL ||
	    selection->counter != WALL_TIME)
		return causes;

	AUTO(interval_index) struct interval_index *interval_index = interval_index_new(selection->profile);
	AUTO(wakeup_graph) struct wakeup_graph *graph = wakeup_graph_new(selection->profile, interval_index);
	vector_for_each (row, &rows->all)
		if (causes.all.count < limit && row->class == ROW_WAIT &&
		    row->woken_by_threads > MAX(scale(active, SMALLEST_PERCENT, 100), row->tally.weight / 4))
			vector_push(&causes.all, explain_profile_row(selection, collapsed_paths,
								     rows->of_slice, row, graph));
	if (first_thread_delegates(selection)) {
		AUTO(vector) slice_list path = {0};

		wakeup_graph_critical_path(graph, 0, selection->from_ns, selection->to_ns, &path);
		vector_push(&causes.all, sum_up(collapsed_paths, &path, 0));
	}
	return causes;
}

void blame_summaries_free(struct blame_summaries *causes)
{
	vector_for_each (cause, &causes->all)
		vector_free(&cause->blockers);
	vector_free(&causes->all);
}
