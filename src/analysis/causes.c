// Runs the blame walk for single hotspots, and sums up where it led.
#include "analysis/causes.h"

#include "analysis/chains.h"
#include "base/number.h"

enum {
	STEP_LIMIT = 1 << 17, // Shares are shown in whole percents, for which these two are plenty.
	SLICES_MAX = 1 << 15,
	MOST_PERCENT = 70,
	SMALLEST_PERCENT = 1, // Of the time that is not idle.
};

struct group {
	struct culprit culprit;
	uint64_t state_weight[STATE_COUNT];
};

struct grouping {
	const struct paths *paths;
	VECTOR(struct group) groups;
	struct id_map index;   // From name and root to the group's index plus one.
	struct id_map weights; // From name and outline to the weight there and below.
};

static struct group *group_of(struct grouping *grouping, string_id name, path_id outline)
{
	while (grouping->paths->nodes.items[outline].caller)
		outline = grouping->paths->nodes.items[outline].caller;

	uint64_t key = (uint64_t)name << 32 | outline;
	if (!id_map_get(&grouping->index, key)) {
		vector_push(&grouping->groups, (struct group){.culprit = {.name = name, .outline = outline}});
		id_map_set(&grouping->index, key, grouping->groups.count);
	}
	return &grouping->groups.items[id_map_get(&grouping->index, key) - 1];
}

static void add_to_group(struct grouping *grouping, const struct slice *slice, path_id outline)
{
	struct group *group = group_of(grouping, slice->name, outline);

	group->culprit.weight += slice->weight;
	group->state_weight[slice->state] += slice->weight;
	if (group->state_weight[slice->state] > group->state_weight[group->culprit.state])
		group->culprit.state = slice->state;
	for (; outline; outline = grouping->paths->nodes.items[outline].caller) {
		uint64_t key = (uint64_t)slice->name << 32 | outline;

		id_map_set(&grouping->weights, key, id_map_get(&grouping->weights, key) + slice->weight);
	}
}

static void deepen_outlines(struct grouping *grouping)
{
	const struct path_node *nodes = grouping->paths->nodes.items;

	id_map_for_each (entry, &grouping->weights) {
		path_id outline = (path_id)entry->key;
		struct culprit *culprit =
			&group_of(grouping, (string_id)(entry->key >> 32), outline)->culprit;

		if (entry->value > scale(culprit->weight, MOST_PERCENT, 100) &&
		    nodes[outline].depth > nodes[culprit->outline].depth)
			culprit->outline = outline;
	}
}

static int compare_culprits(const void *left, const void *right)
{
	const struct culprit *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->outline, b->outline);
}

// Leaves out the slices of thread `except`. Of very many, each that passes a grain stands for the light ones
// before it.
static struct cause sum_up(struct outlines *outlines, const slice_list *slices, uint32_t except)
{
	struct grouping grouping = {.paths = outlines->paths};
	struct cause cause = {0};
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

		path_id outline = outline_of(outlines, paths_of_stack(outlines->paths, slice.stack));
		add_to_group(&grouping, &slice, outline_library_entry(outlines->paths, outline));
	}
	deepen_outlines(&grouping);
	vector_for_each (group, &grouping.groups)
		vector_push(&cause.culprits, group->culprit);
	vector_sort(&cause.culprits, compare_culprits);
	vector_free(&grouping.groups);
	id_map_free(&grouping.index);
	id_map_free(&grouping.weights);
	return cause;
}

static struct cause explain_hotspot(const struct selection *selection, struct outlines *outlines,
				    const uint32_t *of_slice, const struct hotspot *hotspot,
				    struct chains *chains)
{
	AUTO(vector) slice_list waits = {0};
	AUTO(vector) slice_list charged = {0};

	for (size_t i = 0; i < selection->picks.count; i++) {
		if (of_slice[i] != hotspot->id)
			continue;

		// A wait that a timer ended would be charged to itself.
		struct slice wait = selection_slice(selection, i);
		if (wait.span->waker_kind == WAKER_THREAD)
			vector_push(&waits, wait);
	}
	chains_blame(chains, &waits, STEP_LIMIT, &charged);

	struct cause cause = sum_up(outlines, &charged, NO_THREAD);
	cause.hotspot = hotspot;
	return cause;
}

// Worth following where other threads kept the first one waiting for much of its life.
static bool first_thread_delegates(const struct selection *selection)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < selection->picks.count; i++) {
		struct slice slice = selection_slice(selection, i);

		if (slice.thread != 0)
			break;
		weight += slice.span->waker_kind == WAKER_THREAD ? slice.weight : 0;
	}
	return weight > selection->threads[0].weight / 4;
}

struct causes causes_find(const struct selection *selection, struct outlines *outlines,
			  const struct hotspots *hotspots, size_t limit)
{
	uint64_t active = hotspots->class_weight[HOTSPOT_RUNNING] + hotspots->class_weight[HOTSPOT_WAIT];
	struct causes causes = {0};

	if (!selection->profile->info.has_wakers || selection->query->view != VIEW_WALL ||
	    selection->counter != WALL_TIME)
		return causes;

	AUTO(timetable) struct timetable *timetable = timetable_new(selection->profile);
	AUTO(chains) struct chains *chains = chains_new(selection->profile, timetable);
	vector_for_each (hotspot, &hotspots->all)
		if (causes.all.count < limit && hotspot->class == HOTSPOT_WAIT &&
		    hotspot->woken_by_threads >
			    MAX(scale(active, SMALLEST_PERCENT, 100), hotspot->tally.weight / 4))
			vector_push(&causes.all, explain_hotspot(selection, outlines, hotspots->of_slice,
								 hotspot, chains));
	if (first_thread_delegates(selection)) {
		AUTO(vector) slice_list path = {0};

		chains_critical_path(chains, 0, selection->from_ns, selection->to_ns, &path);
		vector_push(&causes.all, sum_up(outlines, &path, 0));
	}
	return causes;
}

void causes_free(struct causes *causes)
{
	vector_for_each (cause, &causes->all)
		vector_free(&cause->culprits);
	vector_free(&causes->all);
}
