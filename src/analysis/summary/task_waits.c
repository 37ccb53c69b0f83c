// Groups the samples of the event `tasks` by standing, reason and call site.
#include "analysis/summary/task_waits.h"

#include "analysis/waits/call_site.h"
#include "base/number.h"
#include "base/text.h"

struct finder {
	struct task_waits *waits;
	struct task_judge *judge;
	struct collapsed_paths collapsed_paths;
	struct intern_table index;
};

struct path_total {
	path_id path;
	uint64_t weight, sightings;
};

// The path as far as the call that the program made. Without code of its own, as far as the reason.
static path_id up_to_call(const struct paths *paths, path_id path, struct parking parking)
{
	path_id call = path;

	while (paths->nodes.items[call].caller && !is_own_code(paths, paths->nodes.items[call].caller))
		call = paths->nodes.items[call].caller;
	return paths->nodes.items[call].caller ? call : parking.telling;
}

static void add_branch(struct task_wait *wait, path_id collapsed, uint64_t weight)
{
	wait->weight += weight;
	vector_for_each (branch, &wait->branches) {
		if (branch->collapsed == collapsed) {
			branch->weight += weight;
			return;
		}
	}
	vector_push(&wait->branches, (struct branch){.collapsed = collapsed, .weight = weight});
}

static void add_path(struct finder *finder, const struct path_total *total)
{
	struct task_waits *waits = finder->waits;
	const struct paths *paths = waits->selection->paths;
	struct parking parking = parking_of_path(paths, total->path);

	if (!parking.noun)
		return;
	path_id collapsed =
		collapsed_path_of(&finder->collapsed_paths, up_to_call(paths, total->path, parking));
	// Without code of the program's, the first function says what the task is for.
	path_id site = call_site_of(paths, collapsed);

	if (!site)
		for (site = collapsed; paths->nodes.items[site].depth > 1;)
			site = paths->nodes.items[site].caller;

	struct task_wait found = {
		.standing = task_judge_path(finder->judge, total->path, parking.reason),
		.reason = parking.reason,
		.noun = parking.noun,
		.is_in_library = parking.reason != TASK_REASON_MUTEX &&
				 (families_under_call_site(paths, total->path) & IN_FAMILY(LIBRARY_NEED)),
		.call_site = paths->nodes.items[site].function,
		.function = paths->nodes.items[collapsed].function};
	uint32_t key[] = {found.standing, found.reason, found.call_site, found.function};
	uint32_t index = intern(&finder->index, key, sizeof(key));

	found.id = index;
	id_map_set(&waits->id_of_path, total->path, index + 1);
	if (index == waits->all.count)
		vector_push(&waits->all, found);
	add_branch(&waits->all.items[index], collapsed, total->weight);
	waits->all.items[index].sightings += total->sightings;
	waits->weights[found.standing] += total->weight;
}

static int compare_waits(const void *left, const void *right)
{
	const struct task_wait *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->call_site, b->call_site) ?: COMPARE(a->reason, b->reason);
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->collapsed, b->collapsed);
}

static void find_waits(struct task_waits *waits)
{
	const struct selection *selection = waits->selection;
	AUTO(task_judge) struct task_judge *judge = task_judge_new(selection);
	struct finder finder = {.waits = waits, .judge = judge, .collapsed_paths.paths = selection->paths};
	AUTO(vector) VECTOR(struct path_total) totals = {0};

	vector_resize(&totals, selection->paths->nodes.count);
	selection_for_each (slice, selection) {
		struct path_total *total = &totals.items[slice->path];

		*total =
			(struct path_total){slice->path, total->weight + slice->weight, total->sightings + 1};
	}
	vector_for_each (total, &totals)
		if (total->weight)
			add_path(&finder, total);
	vector_sort(&waits->all, compare_waits);
	vector_resize(&waits->index_of_id, waits->all.count);
	vector_for_each (wait, &waits->all) {
		vector_sort(&wait->branches, compare_branches);
		waits->index_of_id.items[wait->id] = (uint32_t)(wait - waits->all.items);
	}
	collapsed_paths_free(&finder.collapsed_paths);
	intern_table_free(&finder.index);
}

struct task_waits *task_waits_new(const struct selection *selection)
{
	const struct query *query = selection->query;
	bool has_waiting =
		selection->counter == WALL_TIME && (!query->states || query->states & 1U << STATE_BLOCKED);

	if (query->view != VIEW_WALL || (!has_waiting && strcmp(selection->event, TASKS_EVENT_NAME) != 0))
		return NULL;
	struct task_waits *waits = NEW(struct task_waits);

	waits->query = *query; // It only borrows the lists.
	waits->query.event = TASKS_EVENT_NAME;
	waits->query.states = 0;
	waits->selection = selection_new(selection->profile, &waits->query, NULL);
	if (waits->selection)
		find_waits(waits);
	if (waits->all.count)
		return waits;
	task_waits_free(waits);
	return NULL;
}

void task_waits_free(struct task_waits *waits)
{
	if (!waits)
		return;
	vector_for_each (wait, &waits->all)
		vector_free(&wait->branches);
	vector_free(&waits->all);
	id_map_free(&waits->id_of_path);
	vector_free(&waits->index_of_id);
	selection_free(waits->selection);
	free(waits);
}

const struct task_wait *task_wait_at(const struct task_waits *waits, stack_id stack)
{
	uint64_t found = id_map_get(&waits->id_of_path, paths_of_stack(waits->selection->paths, stack));

	return found ? &waits->all.items[waits->index_of_id.items[found - 1]] : NULL;
}

const char *task_standing_name(enum task_standing standing)
{
	static const char *const names[] = {
		[TASK_HELD_UP] = "held up", [TASK_UNCLEAR] = "unclear", [TASK_IDLE] = "idle"};

	return names[standing];
}

double task_waits_mean(const struct task_waits *waits, uint64_t weight)
{
	return (double)weight / (double)MAX(waits->selection->to_ns - waits->selection->from_ns, 1);
}

char *task_waits_mean_text(const struct task_waits *waits, const struct task_wait *wait)
{
	double mean = task_waits_mean(waits, wait->weight);

	if (mean < 9.95)
		return format_string("%.*f %ss", mean < 0.095 ? 2 : 1, mean, wait->noun);
	return format_string("%s %ss", format_count((uint64_t)MIN(mean + 0.5, 1e18)).text, wait->noun);
}
