// Runs the report's analysis on each new profile, and orders its rows.
#include "views/top/top_view.h"

#include "analysis/summary/function_text.h"
#include "base/number.h"
#include "base/pattern.h"

enum { FUNCTION_WIDTH = 60 };

// The weights of tasks do not compare with those of threads.
enum { SECTION_LEADING_TASKS, SECTION_THREADS, SECTION_TASKS, SECTION_IDLE_THREADS, SECTION_IDLE_TASKS };

static void forget_analysis(struct top_view *view)
{
	vector_for_each (row, &view->rows)
		free(row->name);
	vector_free(&view->rows);
	request_groups_free(&view->requests);
	view->requests = (struct request_groups){0};
	overview_free(TAKE(view->overview));
	selection_free(TAKE(view->selection));
}

void top_view_free(struct top_view *view)
{
	forget_analysis(view);
	profile_free(view->profile);
	query_free(&view->query);
	for (int filter = 0; filter < TOP_FILTER_COUNT; filter++)
		free(view->filters[filter]);
}

static char *name_of(const struct paths *paths, function_id call_site, function_id function,
		     function_id caller)
{
	AUTO_FREE char *own = function_text(&paths->functions.items[function], FUNCTION_WIDTH);

	if (!call_site && !caller)
		return TAKE(own);

	AUTO_FREE char *outer = function_text(&paths->functions.items[call_site ?: caller], FUNCTION_WIDTH);
	return call_site ? format_string("%s (%s)", outer, own) : format_string("%s under %s", own, outer);
}

static struct top_row row_of_threads(const struct paths *paths, const struct profile_row *row)
{
	bool is_running = row->class == ROW_RUNNING;

	return (struct top_row){
		.of_threads = row,
		.paths = paths,
		.branches = row->branches,
		.branch_count = row->branch_count,
		.tally = is_running ? (struct tally){.weight = row->tally.weight} : row->tally,
		.state = is_running ? state_name(STATE_RUNNING) : wait_kind_name(row->wait_kind),
		.name = !is_running && wait_kind_is_imposed(row->wait_kind)
				? copy_string("")
				: name_of(paths, row->call_site, row->function, row->caller),
		.is_idle = row->class == ROW_IDLE,
		.section = row->class == ROW_IDLE ? SECTION_IDLE_THREADS : SECTION_THREADS,
	};
}

static struct top_row row_of_tasks(const struct overview *overview, const struct task_wait *wait)
{
	const struct paths *paths = overview->tasks->selection->paths;
	bool leads = overview->verdict.findings.count && overview->verdict.findings.items[0].is_of_tasks &&
		     wait->standing == TASK_HELD_UP;

	return (struct top_row){
		.of_tasks = wait,
		.paths = paths,
		.branches = wait->branches.items,
		.branch_count = wait->branches.count,
		.tally.weight = wait->weight,
		.state = task_reason_name(wait->reason),
		.name = name_of(paths, wait->call_site, wait->function, 0),
		.is_idle = wait->standing == TASK_IDLE,
		.section = wait->standing == TASK_IDLE ? SECTION_IDLE_TASKS
			   : leads                     ? SECTION_LEADING_TASKS
						       : SECTION_TASKS,
	};
}

static void analyse(struct top_view *view)
{
	view->selection = selection_new(view->profile, &view->query, NULL);
	view->requests = request_groups_find(view->profile, &view->query);
	if (!view->selection)
		return;
	view->overview = overview_new(view->selection,
				      (struct overview_options){.few = FEW_THREADS, .causes = CAUSES_SHOWN});
	vector_for_each (row, &view->overview->rows.all)
		vector_push(&view->rows, row_of_threads(view->selection->paths, row));
	if (view->overview->tasks)
		vector_for_each (wait, &view->overview->tasks->all)
			vector_push(&view->rows, row_of_tasks(view->overview, wait));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_row *a = left, *b = right;
	const int by[TOP_ORDER_COUNT] = {
		[BY_WAITS] = COMPARE(b->tally.count, a->tally.count),
		[BY_LONGEST] = COMPARE(tally_longest_at_least(&b->tally), tally_longest_at_least(&a->tally)),
		[BY_NAME] = strcmp(a->name, b->name),
	};

	if (a->section != b->section)
		return COMPARE(a->section, b->section);
	return by[*(const enum top_order *)context] ?: COMPARE(b->tally.weight, a->tally.weight) ?: by[BY_NAME];
}

// What a row is known by from one profile to the next.
static char *key_of(const struct top_row *row)
{
	return format_string("%u %s %s", row->section, row->state, row->name);
}

// A selection at the top stays there, so that the view follows whatever is heaviest.
static char *selected_key(const struct top_view *view)
{
	return view->selected ? key_of(&view->rows.items[view->selected]) : NULL;
}

static void sort_and_select(struct top_view *view, const char *selected)
{
	if (view->rows.count)
		qsort_r(view->rows.items, view->rows.count, sizeof(struct top_row), compare_rows,
			&view->order);
	view->selected = MIN(view->selected, saturating_sub(view->rows.count, 1));
	for (size_t i = 0; selected && i < view->rows.count; i++) {
		AUTO_FREE char *key = key_of(&view->rows.items[i]);

		if (strcmp(key, selected) == 0) {
			view->selected = i;
			break;
		}
	}
}

void top_view_show(struct top_view *view, struct profile *profile)
{
	AUTO_FREE char *selected = selected_key(view);

	forget_analysis(view);
	profile_free(view->profile);
	view->profile = profile;
	analyse(view);
	sort_and_select(view, selected);
}

void top_view_sort(struct top_view *view, enum top_order order)
{
	AUTO_FREE char *selected = selected_key(view);

	view->order = order;
	sort_and_select(view, selected);
}

static void query_from_filters(struct top_view *view)
{
	struct query *query = &view->query;

	query_free(query);
	if (view->filters[FILTER_THREADS])
		vector_push(&query->comms, view->filters[FILTER_THREADS]);
	if (!view->filters[FILTER_FRAMES])
		return;

	AUTO_FREE regex_t *regex = NEW(regex_t);
	if (pattern_compile(regex, view->filters[FILTER_FRAMES], NULL))
		vector_push(&query->focus, (struct frame_pattern){view->filters[FILTER_FRAMES], TAKE(regex)});
}

bool top_view_filter(struct top_view *view, enum top_filter filter, const char *text, struct error *err)
{
	if (filter == FILTER_FRAMES && *text && !pattern_check(text, err))
		return false;

	AUTO_FREE char *selected = selected_key(view);
	forget_analysis(view);
	free(view->filters[filter]);
	view->filters[filter] = *text ? copy_string(text) : NULL;
	query_from_filters(view);
	if (view->profile)
		analyse(view);
	sort_and_select(view, selected);
	return true;
}
