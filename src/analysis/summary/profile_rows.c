// Groups slices by function, kind of wait, calling path and lock.
#include "analysis/summary/profile_rows.h"

#include <inttypes.h>

#include "analysis/waits/idle.h"
#include "analysis/waits/wait_sites.h"
#include "base/number.h"

// Slices come in no order of path, so each would miss the cache in every table unless fetched this far ahead.
enum { AHEAD = 16 };

struct finder {
	const struct selection *selection;
	struct collapsed_paths *collapsed_paths;
	struct profile_rows found;
	struct intern_table profile_row_index;
	struct id_map branch_index, branch_of_path, lock_index, target_index;
	// These hold indexes plus one.
	struct id_map families_of_path;
	struct id_map kernel_weights; // By row and kernel function.
};

static enum row_class class_of(enum thread_state state, bool idle)
{
	if (state == STATE_RUNNING)
		return ROW_RUNNING;
	return idle ? ROW_IDLE : ROW_WAIT;
}

static void count_slice(struct tally *tally, const struct slice *slice)
{
	tally->weight += slice->weight;
	tally->count += slice->count;
	if (!slice->interval->count && !(slice->interval->flags & INTERVAL_CONTINUED))
		tally->uncounted_weight += slice->weight;
	if (slice->state != STATE_RUNNING && (slice->interval->flags & INTERVAL_EXACT))
		tally->longest_ns = MAX(tally->longest_ns, slice->weight);
	tally->threads += tally->last_thread != slice->thread + 1;
	tally->last_thread = slice->thread + 1;
}

uint64_t tally_longest_at_least(const struct tally *tally)
{
	uint64_t counted = tally->weight - tally->uncounted_weight;

	return MAX(tally->longest_ns, tally->count ? (counted + tally->count - 1) / tally->count : 0);
}

static uint32_t find_profile_row(struct finder *finder, enum row_class class, enum wait_kind kind,
				 path_id collapsed)
{
	const struct paths *paths = finder->selection->paths;
	struct path_node node =
		wait_kind_is_imposed(kind) ? (struct path_node){0} : paths->nodes.items[collapsed];
	function_id caller =
		paths->functions.items[node.function].named ? 0 : paths->nodes.items[node.caller].function;
	path_id site =
		class == ROW_RUNNING || !node.function ? 0 : collapsed_path_call_site(paths, collapsed);
	function_id call_site = site == collapsed ? 0 : paths->nodes.items[site].function;
	uint32_t key[] = {class, kind, node.function, caller, call_site};
	uint32_t id = intern(&finder->profile_row_index, key, sizeof(key));

	if (id == finder->found.all.count)
		vector_push(&finder->found.all, (struct profile_row){.id = id,
								     .class = class,
								     .wait_kind = kind,
								     .function = node.function,
								     .caller = caller,
								     .call_site = call_site});
	return id;
}

// Returns its index plus one.
static uint64_t find_branch(struct finder *finder, const struct slice *slice, enum row_class class)
{
	path_id collapsed = collapsed_path_of(finder->collapsed_paths, slice->path);

	if (slice->state == STATE_BLOCKED)
		collapsed = collapsed_path_of_wait(finder->collapsed_paths, slice->path);
	else if (path_function(finder->selection->paths, slice->path)->kind == FUNCTION_KERNEL)
		collapsed = collapsed_path_library_entry(finder->selection->paths, collapsed);

	uint32_t row = find_profile_row(finder, class, slice->wait_kind, collapsed);
	collapsed = path_keep_ending(finder->selection->paths, collapsed, slice->path);

	uint64_t key = (uint64_t)row << 32 | collapsed;
	if (!id_map_get(&finder->branch_index, key)) {
		vector_push(&finder->found.branches,
			    (struct branch){.row = row, .collapsed = collapsed, .name = slice->name});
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

static void add_kernel_time(struct finder *finder, struct profile_row *row, const struct slice *slice)
{
	const struct paths *paths = finder->selection->paths;
	struct path_node node = paths->nodes.items[slice->path];
	uint64_t key = (uint64_t)row->id << 32;

	if (!node.user_leaf || paths->functions.items[node.function].kind != FUNCTION_KERNEL)
		return;

	uint64_t weight = id_map_get(&finder->kernel_weights, key | node.function) + slice->weight;
	id_map_set(&finder->kernel_weights, key | node.function, weight);
	row->kernel_weight += slice->weight;
	if (weight > row->kernel_function_weight) {
		row->kernel_function = node.function;
		row->kernel_function_weight = weight;
	}
}

static void add_lock_wait(struct finder *finder, const struct slice *slice, enum judgement judgement)
{
	bool idle = judgement == JUDGED_IDLE;
	const struct selection *selection = finder->selection;
	family_set families = id_map_get(&finder->families_of_path, slice->path);

	if (!families) {
		families = families_under_call_site(selection->paths, slice->path) | IN_FAMILY(LOCK);
		id_map_set(&finder->families_of_path, slice->path, families);
	}
	// Such a futex belongs to the thread that waits on it, and not to the lock.
	if (families & IN_FAMILY(PARKING))
		return;

	uint64_t key = families & IN_FAMILY(CONDITION)
			       ? condition_identity(selection->profile->catalog, slice->interval->lock)
			       : slice->interval->lock;
	uint64_t number = id_map_get(&finder->lock_index, key);
	if (!number) {
		vector_push(&finder->found.locks,
			    (struct lock_waits){.lock = slice->interval->lock, .heaviest = *slice});
		number = finder->found.locks.count;
		id_map_set(&finder->lock_index, key, number);
	}

	struct lock_waits *lock = &finder->found.locks.items[number - 1];
	count_slice(&lock->tally, slice);
	lock->idle_weight += idle ? slice->weight : 0;
	// A timed wait on a condition is how many runtimes sleep. One for a mutex or the GIL is no sleep.
	bool is_sleep = slice->interval->waker_kind == WAKER_TIMER && judgement != JUDGED_MUTEX &&
			slice->wait_kind != WAIT_GIL;
	if (!idle && !is_sleep && !(families & IN_FAMILY(JOIN)))
		lock->held_up_weight += slice->weight;
	if (slice->weight > lock->heaviest.weight)
		lock->heaviest = *slice;
}

static void add_target(struct finder *finder, struct profile_row *row, const struct slice *slice)
{
	target_id target = slice->interval->target;
	uint64_t key = (uint64_t)row->id << 32 | target;

	if (!id_map_get(&finder->target_index, key)) {
		vector_push(&row->targets,
			    (struct target_total){
				    .target = finder->selection->profile->catalog->targets.items[target]});
		id_map_set(&finder->target_index, key, row->targets.count);
	}

	struct target_total *total = &row->targets.items[id_map_get(&finder->target_index, key) - 1];
	total->weight += slice->weight;
	total->count += slice->count;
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

static uint32_t add_slice(struct finder *finder, const struct slice *slice, struct branch *branch,
			  enum judgement judgement)
{
	struct profile_row *row = &finder->found.all.items[branch->row];

	branch->weight += slice->weight;
	if (slice->weight > branch->heaviest_weight) {
		branch->heaviest_weight = slice->weight;
		branch->thread = slice->thread;
	}
	vote_for_name(branch, slice);
	finder->found.class_weight[row->class] += slice->weight;
	count_slice(&row->tally, slice);
	if (slice->state == STATE_RUNNING)
		add_kernel_time(finder, row, slice);
	// Outside the wall view, a slice may be in another state than the interval that it came from.
	else if (slice->interval->target && slice->state == slice->interval->state)
		add_target(finder, row, slice);
	if (slice->state != STATE_BLOCKED)
		return row->id;
	row->woken_by_threads += slice->interval->waker_kind == WAKER_THREAD ? slice->weight : 0;
	row->timed_out += slice->interval->waker_kind == WAKER_TIMER ? slice->weight : 0;
	row->on_mutex += judgement == JUDGED_MUTEX ? slice->weight : 0;
	row->contended += judgement == JUDGED_CONTENDED ? slice->weight : 0;
	if (slice->interval->lock && slice->wait_kind != WAIT_STOPPED && slice->wait_kind != WAIT_SLEEP &&
	    slice->wait_kind != WAIT_SAFEPOINT)
		add_lock_wait(finder, slice, judgement);
	return row->id;
}

// Leaves each slice's branch in `of_slice`.
static void find_branches(struct finder *finder)
{
	const struct selection *selection = finder->selection;
	const struct id_map *map = &finder->branch_of_path;
	const uint8_t *judgements = finder->found.judgements;

	for (size_t i = 0; i < selection->picks.count; i++) {
		const struct pick *pick = &selection->picks.items[i];

		if (i + AHEAD < selection->picks.count && map->count)
			__builtin_prefetch(&map->entries[id_map_home(
				map, key_of(pick + AHEAD, judgements[i + AHEAD] == JUDGED_IDLE))]);
		finder->found.of_slice[i] = pick->state == STATE_LOST
						    ? NO_ROW
						    : branch_of(finder, i, judgements[i] == JUDGED_IDLE);
	}
}

// Replaces each slice's branch with its row.
static void add_slices(struct finder *finder)
{
	const struct selection *selection = finder->selection;
	size_t count = selection->picks.count;
	struct branch *branches = finder->found.branches.items;
	uint32_t *of_slice = finder->found.of_slice;

	for (size_t i = 0; i < count; i++) {
		if (i + AHEAD < count && of_slice[i + AHEAD] != NO_ROW) {
			__builtin_prefetch(&branches[of_slice[i + AHEAD]]);
			__builtin_prefetch(
				&selection->paths->nodes.items[selection->picks.items[i + AHEAD].path]);
		}
		if (i + AHEAD / 2 < count && of_slice[i + AHEAD / 2] != NO_ROW)
			__builtin_prefetch(
				&finder->found.all.items[branches[of_slice[i + AHEAD / 2]].row].tally);
		if (of_slice[i] == NO_ROW)
			continue;

		struct slice slice = selection_slice(selection, i);
		of_slice[i] = add_slice(finder, &slice, &branches[of_slice[i]], finder->found.judgements[i]);
	}
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return COMPARE(a->row, b->row) ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->collapsed, b->collapsed);
}

static int compare_profile_rows(const void *left, const void *right)
{
	const struct profile_row *a = left, *b = right;

	return COMPARE(b->tally.weight, a->tally.weight) ?: COMPARE(a->id, b->id);
}

static int compare_locks(const void *left, const void *right)
{
	const struct lock_waits *a = left, *b = right;

	return COMPARE(b->held_up_weight, a->held_up_weight)
	               ?: COMPARE(b->tally.weight, a->tally.weight) ?: COMPARE(a->lock, b->lock);
}

static void sort(struct profile_rows *found)
{
	vector_sort(&found->branches, compare_branches);
	vector_for_each (branch, &found->branches) {
		struct profile_row *row = &found->all.items[branch->row];

		if (!row->branch_count++)
			row->branches = branch;
	}
	vector_for_each (row, &found->all) {
		target_totals_combine(&row->targets);
		if (row->class == ROW_WAIT && row->wait_kind != WAIT_CPU_QUEUE)
			vector_append(&found->targets, row->targets.items, row->targets.count);
	}
	target_totals_combine(&found->targets);
	vector_sort(&found->all, compare_profile_rows);
	vector_sort(&found->locks, compare_locks);
}

struct profile_rows profile_rows_find(const struct selection *selection,
				      struct collapsed_paths *collapsed_paths)
{
	struct finder finder = {.selection = selection, .collapsed_paths = collapsed_paths};

	finder.found.judgements = judge_slices(selection);
	finder.found.of_slice = allocate(selection->picks.count, sizeof(uint32_t));
	find_branches(&finder);
	add_slices(&finder);
	sort(&finder.found);
	intern_table_free(&finder.profile_row_index);
	id_map_free(&finder.branch_index);
	id_map_free(&finder.branch_of_path);
	id_map_free(&finder.lock_index);
	id_map_free(&finder.target_index);
	id_map_free(&finder.families_of_path);
	id_map_free(&finder.kernel_weights);
	return finder.found;
}

void profile_rows_free(struct profile_rows *rows)
{
	vector_for_each (row, &rows->all)
		vector_free(&row->targets);
	vector_free(&rows->targets);
	free(rows->judgements);
	vector_free(&rows->all);
	vector_free(&rows->locks);
	vector_free(&rows->branches);
	free(rows->of_slice);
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
