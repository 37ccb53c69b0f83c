// Groups slices by function, kind of wait, calling path and lock.
#include "analysis/hotspots.h"

#include <inttypes.h>

#include "analysis/idle.h"
#include "base/number.h"

// Slices come in no order of path, so each would miss the cache in every table unless fetched this far ahead.
enum { AHEAD = 16 };

struct finder {
	const struct selection *selection;
	struct outlines *outlines;
	struct hotspots found;
	struct intern_table hotspot_index;
	struct id_map branch_index, branch_of_path, lock_index; // These hold indexes plus one.
	struct id_map kernel_weights;                           // By hotspot and kernel function.
};

static enum hotspot_class class_of(enum thread_state state, bool idle)
{
	if (state == STATE_RUNNING)
		return HOTSPOT_RUNNING;
	return idle ? HOTSPOT_IDLE : HOTSPOT_WAIT;
}

static void count_slice(struct tally *tally, const struct slice *slice)
{
	tally->weight += slice->weight;
	tally->count += slice->count;
	if (!slice->span->count && !(slice->span->flags & SPAN_CONTINUED))
		tally->uncounted_weight += slice->weight;
	if (slice->state != STATE_RUNNING && (slice->span->flags & SPAN_EXACT))
		tally->longest_ns = MAX(tally->longest_ns, slice->weight);
	tally->threads += tally->last_thread != slice->thread + 1;
	tally->last_thread = slice->thread + 1;
}

static uint32_t find_hotspot(struct finder *finder, enum hotspot_class class, enum wait_kind kind,
			     path_id outline)
{
	const struct paths *paths = finder->selection->paths;
	struct path_node node =
		wait_kind_is_imposed(kind) ? (struct path_node){0} : paths->nodes.items[outline];
	function_id caller =
		paths->functions.items[node.function].named ? 0 : paths->nodes.items[node.caller].function;
	uint32_t key[] = {class, kind, node.function, caller};
	uint32_t id = intern(&finder->hotspot_index, key, sizeof(key));

	if (id == finder->found.all.count)
		vector_push(&finder->found.all, (struct hotspot){.id = id,
								 .class = class,
								 .wait_kind = kind,
								 .function = node.function,
								 .caller = caller});
	return id;
}

// Returns its index plus one.
static uint64_t find_branch(struct finder *finder, const struct slice *slice, enum hotspot_class class)
{
	path_id outline = outline_of(finder->outlines, slice->path);

	if (slice->state == STATE_BLOCKED ||
	    path_function(finder->selection->paths, slice->path)->kind == FUNCTION_KERNEL)
		outline = outline_library_entry(finder->selection->paths, outline);

	uint32_t hotspot = find_hotspot(finder, class, slice->wait_kind, outline);
	uint64_t key = (uint64_t)hotspot << 32 | outline;
	if (!id_map_get(&finder->branch_index, key)) {
		vector_push(&finder->found.branches,
			    (struct branch){.hotspot = hotspot, .outline = outline, .name = slice->name});
		id_map_set(&finder->branch_index, key, finder->found.branches.count);
	}
	return id_map_get(&finder->branch_index, key);
}

static uint64_t key_of(const struct pick *pick, bool idle)
{
	return (uint64_t)pick->path << 16 | class_of(pick->state, idle) << 8 | pick->wait_kind;
}

static uint32_t branch_of(struct finder *finder, size_t index, bool idle)
{
	uint64_t key = key_of(&finder->selection->picks.items[index], idle);
	uint64_t number = id_map_get(&finder->branch_of_path, key);

	if (!number) {
		struct slice slice = selection_slice(finder->selection, index);

		number = find_branch(finder, &slice, class_of(slice.state, idle));
		id_map_set(&finder->branch_of_path, key, number);
	}
	return (uint32_t)number - 1;
}

static void add_kernel_time(struct finder *finder, struct hotspot *hotspot, const struct slice *slice)
{
	const struct paths *paths = finder->selection->paths;
	struct path_node node = paths->nodes.items[slice->path];
	uint64_t key = (uint64_t)hotspot->id << 32;

	if (!node.user_leaf || paths->functions.items[node.function].kind != FUNCTION_KERNEL)
		return;

	uint64_t weight = id_map_get(&finder->kernel_weights, key | node.function) + slice->weight;
	id_map_set(&finder->kernel_weights, key | node.function, weight);
	hotspot->kernel_weight += slice->weight;
	if (weight > hotspot->kernel_function_weight) {
		hotspot->kernel_function = node.function;
		hotspot->kernel_function_weight = weight;
	}
}

static void add_lock_wait(struct finder *finder, const struct slice *slice, bool idle)
{
	uint64_t number = id_map_get(&finder->lock_index, slice->span->lock);

	if (!number) {
		vector_push(&finder->found.locks,
			    (struct lock_waits){.lock = slice->span->lock, .heaviest = *slice});
		number = finder->found.locks.count;
		id_map_set(&finder->lock_index, slice->span->lock, number);
	}

	struct lock_waits *lock = &finder->found.locks.items[number - 1];
	count_slice(&lock->tally, slice);
	lock->idle_weight += idle ? slice->weight : 0;
	if (slice->weight > lock->heaviest.weight)
		lock->heaviest = *slice;
}

// The majority vote of Boyer and Moore: a name with more than half the weight is sure to be left.
static void vote_for_name(struct branch *branch, const struct slice *slice)
{
	if (slice->name == branch->name) {
		branch->name_lead += slice->weight;
	} else if (slice->weight <= branch->name_lead) {
		branch->name_lead -= slice->weight;
	} else {
		branch->name = slice->name;
		branch->name_lead = slice->weight - branch->name_lead;
	}
}

static uint32_t add_slice(struct finder *finder, const struct slice *slice, struct branch *branch)
{
	struct hotspot *hotspot = &finder->found.all.items[branch->hotspot];

	branch->weight += slice->weight;
	vote_for_name(branch, slice);
	finder->found.class_weight[hotspot->class] += slice->weight;
	count_slice(&hotspot->tally, slice);
	if (slice->state == STATE_RUNNING)
		add_kernel_time(finder, hotspot, slice);
	if (slice->state == STATE_BLOCKED && slice->span->waker_kind == WAKER_THREAD)
		hotspot->woken_by_threads += slice->weight;
	if (slice->state == STATE_BLOCKED && slice->span->lock && slice->wait_kind != WAIT_STOPPED)
		add_lock_wait(finder, slice, hotspot->class == HOTSPOT_IDLE);
	return hotspot->id;
}

// Leaves each slice's branch in `of_slice`.
static void find_branches(struct finder *finder)
{
	const struct selection *selection = finder->selection;
	const struct id_map *map = &finder->branch_of_path;
	AUTO_FREE bool *idle = find_idle_slices(selection);

	for (size_t i = 0; i < selection->picks.count; i++) {
		const struct pick *pick = &selection->picks.items[i];

		if (i + AHEAD < selection->picks.count && map->count)
			__builtin_prefetch(
				&map->entries[id_map_home(map, key_of(pick + AHEAD, idle[i + AHEAD]))]);
		finder->found.of_slice[i] =
			pick->state == STATE_LOST ? NO_HOTSPOT : branch_of(finder, i, idle[i]);
	}
}

// Replaces each slice's branch with its hotspot.
static void add_slices(struct finder *finder)
{
	const struct selection *selection = finder->selection;
	size_t count = selection->picks.count;
	struct branch *branches = finder->found.branches.items;
	uint32_t *of_slice = finder->found.of_slice;

	for (size_t i = 0; i < count; i++) {
		if (i + AHEAD < count && of_slice[i + AHEAD] != NO_HOTSPOT) {
			__builtin_prefetch(&branches[of_slice[i + AHEAD]]);
			__builtin_prefetch(
				&selection->paths->nodes.items[selection->picks.items[i + AHEAD].path]);
		}
		if (i + AHEAD / 2 < count && of_slice[i + AHEAD / 2] != NO_HOTSPOT)
			__builtin_prefetch(
				&finder->found.all.items[branches[of_slice[i + AHEAD / 2]].hotspot].tally);
		if (of_slice[i] == NO_HOTSPOT)
			continue;

		struct slice slice = selection_slice(selection, i);
		of_slice[i] = add_slice(finder, &slice, &branches[of_slice[i]]);
	}
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return COMPARE(a->hotspot, b->hotspot) ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->outline, b->outline);
}

static int compare_hotspots(const void *left, const void *right)
{
	const struct hotspot *a = left, *b = right;

	return COMPARE(b->tally.weight, a->tally.weight) ?: COMPARE(a->id, b->id);
}

static int compare_locks(const void *left, const void *right)
{
	const struct lock_waits *a = left, *b = right;

	return COMPARE(b->tally.weight - b->idle_weight, a->tally.weight - a->idle_weight)
	               ?: COMPARE(b->tally.weight, a->tally.weight) ?: COMPARE(a->lock, b->lock);
}

static void sort(struct hotspots *found)
{
	vector_sort(&found->branches, compare_branches);
	vector_for_each (branch, &found->branches) {
		struct hotspot *hotspot = &found->all.items[branch->hotspot];

		if (!hotspot->branch_count++)
			hotspot->branches = branch;
	}
	vector_sort(&found->all, compare_hotspots);
	vector_sort(&found->locks, compare_locks);
}

struct hotspots hotspots_find(const struct selection *selection, struct outlines *outlines)
{
	struct finder finder = {.selection = selection, .outlines = outlines};

	finder.found.of_slice = allocate(selection->picks.count, sizeof(uint32_t));
	find_branches(&finder);
	add_slices(&finder);
	sort(&finder.found);
	intern_table_free(&finder.hotspot_index);
	id_map_free(&finder.branch_index);
	id_map_free(&finder.branch_of_path);
	id_map_free(&finder.lock_index);
	id_map_free(&finder.kernel_weights);
	return finder.found;
}

void hotspots_free(struct hotspots *hotspots)
{
	vector_free(&hotspots->all);
	vector_free(&hotspots->locks);
	vector_free(&hotspots->branches);
	free(hotspots->of_slice);
}

char *lock_name(const struct catalog *catalog, frame_id lock)
{
	struct frame_key key = catalog->frames.items[lock].key;
	const char *name = catalog_function(catalog, lock);
	const char *binary = catalog_text(catalog, catalog->modules.items[key.module].path);

	if (*name)
		return copy_string(name);
	if (key.module)
		return format_string("%s+0x%" PRIx64, module_short_name(binary), key.address);
	return format_string("0x%" PRIx64 " in process %" PRIu32, key.address, key.generation);
}
