// Sorts time into kinds, builds a call tree for each, and goes down it for as long as the difference does.
#include "analysis/requests/extra_time.h"

#include "analysis/selection/stack_filter.h"
#include "analysis/waits/call_site.h"
#include "base/number.h"

// A callee stands for its caller if it has this much of the difference. Below that, naming it would hide a
// quarter of the cause.
static const double NEARLY_ALL = 0.75;

enum side { SLOW, TYPICAL, SIDES };

struct node {
	path_id path;          // 0 for the root.
	double mean_ns[SIDES]; // Here and below, for each request.
	uint32_t heaviest;     // The index of the callee with the largest difference, or 0.
};

struct kind {
	struct extra_time common; // Its state, kind of wait, and whether it is a collection.
	bool is_reply;            // From one peer.
	VECTOR(struct node) nodes;
	struct id_map numbers; // From a path to its node's index plus one.
	slice_list slices;     // The slow requests', with collapsed paths.
};

struct comparison {
	const struct selection *selection;
	struct collapsed_paths *collapsed_paths;
	VECTOR(struct kind) kinds;
	struct id_map kind_numbers; // From a kind's key to its index plus one.
	double least_ns;
	struct extra_times found;
};

static double difference(const struct node *node)
{
	return node->mean_ns[SLOW] - node->mean_ns[TYPICAL];
}

// The frame that marks a garbage collection, or 0.
static path_id collection_in(const struct paths *paths, path_id path)
{
	while (path && strcmp(path_function(paths, path)->name, LABEL_GARBAGE_COLLECTION) != 0)
		path = paths->nodes.items[path].caller;
	return path;
}

// Waits for one peer's replies are one kind, whether the thread read, polled or did other work meanwhile.
static struct kind *kind_of(struct comparison *comparison, const struct slice *slice, path_id path)
{
	const struct selection *selection = comparison->selection;
	const struct wait_target *target =
		&selection->profile->catalog->targets.items[slice->interval->target];
	struct kind kind = {.common.state = slice->state};
	uint64_t detail = 0;

	if (slice->state == STATE_RUNNING) {
		detail = kind.common.is_collection =
			collection_in(selection->paths,
				      collapsed_path_of(comparison->collapsed_paths, path)) != 0;
	} else if (target->kind != FOR_CPU_QUOTA && !call_site_of(selection->paths, path) &&
		   (families_under_call_site(selection->paths, path) & IN_FAMILY(RUNTIME_IDLE))) {
		// A thread in a runtime's scheduler has no request, so what it waits for there says nothing.
		kind.common = (struct extra_time){.state = STATE_BLOCKED, .parking = "parked, on no thread"};
		detail = UINT64_C(1) << 32;
	} else if (slice->state == STATE_BLOCKED && target->role == ROLE_AWAITING_REPLY) {
		kind.is_reply = true;
		kind.common.wait_kind = WAIT_PIPE_OR_SOCKET;
		detail = target->name;
	} else {
		kind.common.wait_kind = wait_kind_of(selection->wait_kinds, slice->interval);
		detail = target->kind == FOR_CPU_QUOTA;
	}

	uint64_t key = detail << 16 | (uint64_t)kind.common.wait_kind << 8 | kind.common.state;
	if (!id_map_get(&comparison->kind_numbers, key)) {
		vector_push(&comparison->kinds, kind);
		id_map_set(&comparison->kind_numbers, key, comparison->kinds.count);
	}
	return &comparison->kinds.items[id_map_get(&comparison->kind_numbers, key) - 1];
}

static struct node *node_of(struct kind *kind, path_id path)
{
	if (!id_map_get(&kind->numbers, path)) {
		vector_push(&kind->nodes, (struct node){.path = path});
		id_map_set(&kind->numbers, path, kind->nodes.count);
	}
	return &kind->nodes.items[id_map_get(&kind->numbers, path) - 1];
}

static void add_side(struct comparison *comparison, const struct request_time *time, enum side side)
{
	const struct selection *selection = comparison->selection;
	struct paths *paths = selection->paths;
	unsigned states = selection->query->states;

	vector_for_each (each, &time->slices) {
		struct slice slice = *each;

		if ((states && !(states & 1U << slice.state)) ||
		    !stack_filter_allows(selection->stack_filter, slice.stack))
			continue;

		path_id path = paths_of_stack(paths, slice.stack);
		struct kind *kind = kind_of(comparison, &slice, path);
		double mean_ns = (double)slice.weight / (double)time->count;

		slice.path = collapsed_path_library_entry(
			paths, collapsed_path_of(comparison->collapsed_paths, path));
		if (kind->common.is_collection)
			slice.path = paths->nodes.items[collection_in(paths, slice.path)].caller;
		node_of(kind, 0)->mean_ns[side] += mean_ns;
		for (path_id at = slice.path; at; at = paths->nodes.items[at].caller)
			node_of(kind, at)->mean_ns[side] += mean_ns;
		if (side == SLOW)
			vector_push(&kind->slices, slice);
	}
}

// The value that more than half of the slices' weight has, or `none`.
static uint64_t majority(const slice_list *slices, uint64_t (*value_of)(const struct slice *), uint64_t none)
{
	AUTO(id_map) struct id_map weights = {0};
	uint64_t total = 0;

	vector_for_each (slice, slices) {
		id_map_set(&weights, value_of(slice), id_map_get(&weights, value_of(slice)) + slice->weight);
		total += slice->weight;
	}
	id_map_for_each (entry, &weights)
		if (entry->value > total / 2)
			return entry->key;
	return none;
}

static uint64_t target_of(const struct slice *slice)
{
	return slice->state == STATE_RUNNING ? 0 : slice->interval->target;
}

static uint64_t waker_kind_of(const struct slice *slice)
{
	return slice->interval->waker_kind;
}

static uint64_t is_others(const struct slice *slice)
{
	return slice->thread != slice->waiter;
}

static uint32_t heaviest_other_thread(const slice_list *slices)
{
	AUTO(id_map) struct id_map weights = {0};
	struct id_entry heaviest = {.key = NO_THREAD};

	vector_for_each (slice, slices) {
		uint64_t weight =
			id_map_get(&weights, slice->thread) + (is_others(slice) ? slice->weight : 0);

		id_map_set(&weights, slice->thread, weight);
		if (weight > heaviest.value)
			heaviest = (struct id_entry){.key = slice->thread, .value = weight};
	}
	return (uint32_t)heaviest.key;
}

// For the time under `node`, of which nearly all is at `place`.
static void add_found(struct comparison *comparison, const struct kind *kind, const struct node *node,
		      path_id place)
{
	const struct path_node *nodes = comparison->selection->paths->nodes.items;
	struct extra_time found = kind->common;

	found.extra_ns = (uint64_t)(difference(node) + 0.5);
	found.path = place;
	vector_for_each (slice, &kind->slices) {
		path_id at = slice->path;

		while (at > node->path)
			at = nodes[at].caller;
		if (at == node->path)
			vector_push(&found.slices, *slice);
	}
	if (found.parking)
		found.slices.count = 0;
	found.target = (target_id)majority(&found.slices, target_of, 0);
	found.waker_kind = (enum waker_kind)majority(&found.slices, waker_kind_of, WAKER_UNKNOWN);
	found.other_thread =
		majority(&found.slices, is_others, false) ? heaviest_other_thread(&found.slices) : NO_THREAD;
	vector_push(&comparison->found.all, found);
}

static const struct node *descend(const struct kind *kind, const struct node *from)
{
	const struct node *node = from;

	while (node->heaviest &&
	       difference(&kind->nodes.items[node->heaviest]) >= NEARLY_ALL * difference(from))
		node = &kind->nodes.items[node->heaviest];
	return node;
}

// Waits in different places are different causes. So are the callees of a function that all requests run in.
// But the callees of one that only the slow requests run in are parts of one cause.
static void find_under(struct comparison *comparison, const struct kind *kind, const struct node *from)
{
	const struct node *node = descend(kind, from);
	size_t found_before = comparison->found.all.count;

	if (kind->common.state != STATE_RUNNING || node->mean_ns[TYPICAL] > 0 || !node->path)
		vector_for_each (callee, &kind->nodes)
			if (callee->path &&
			    comparison->selection->paths->nodes.items[callee->path].caller == node->path &&
			    difference(callee) >=
				    MAX(comparison->least_ns, (1 - NEARLY_ALL) * difference(node)))
				find_under(comparison, kind, callee);
	if (comparison->found.all.count == found_before)
		add_found(comparison, kind, node, node->path);
}

static void find_in_kind(struct comparison *comparison, struct kind *kind)
{
	const struct path_node *paths = comparison->selection->paths->nodes.items;
	struct node *nodes = kind->nodes.items;

	if (difference(nodes) < comparison->least_ns)
		return;
	for (uint32_t i = 1; i < kind->nodes.count; i++) {
		struct node *caller = &nodes[id_map_get(&kind->numbers, paths[nodes[i].path].caller) - 1];

		if (!caller->heaviest || difference(&nodes[i]) > difference(&nodes[caller->heaviest]))
			caller->heaviest = i;
	}
	if (kind->common.parking || wait_kind_is_imposed(kind->common.wait_kind))
		add_found(comparison, kind, nodes, 0);
	else if (kind->is_reply || kind->common.is_collection)
		add_found(comparison, kind, nodes, descend(kind, nodes)->path);
	else
		find_under(comparison, kind, nodes);
}

static int compare_extra_times(const void *left, const void *right)
{
	const struct extra_time *a = left, *b = right;

	return COMPARE(b->extra_ns, a->extra_ns) ?: COMPARE(a->state, b->state) ?: COMPARE(a->path, b->path);
}

void extra_times_sort(struct extra_times *times)
{
	vector_sort(&times->all, compare_extra_times);
}

struct extra_times extra_times_find(const struct selection *selection,
				    struct collapsed_paths *collapsed_paths, const struct request_time *slow,
				    const struct request_time *typical, uint64_t least_ns)
{
	struct comparison comparison = {.selection = selection,
					.collapsed_paths = collapsed_paths,
					.least_ns = (double)MAX(least_ns, 1)};

	vector_reserve(&comparison.kinds, 1);
	add_side(&comparison, slow, SLOW);
	add_side(&comparison, typical, TYPICAL);
	vector_for_each (kind, &comparison.kinds) {
		find_in_kind(&comparison, kind);
		vector_free(&kind->nodes);
		vector_free(&kind->slices);
		id_map_free(&kind->numbers);
	}
	vector_free(&comparison.kinds);
	id_map_free(&comparison.kind_numbers);
	extra_times_sort(&comparison.found);
	return comparison.found;
}

void extra_times_free(struct extra_times *times)
{
	vector_for_each (time, &times->all)
		vector_free(&time->slices);
	vector_free(&times->all);
}
