// The title, the verdict, the tables of requests, threads and call sites, and one row's stacks.
#include "views/top/layout.h"

#include <time.h>

#include "base/number.h"
#include "base/text.h"
#include "views/collapsed_path_text.h"

enum {
	SITE_COLUMN = 33,
	NAME_COLUMN_MAX = 60,
	FIGURE_WIDTH = 9,
	WIDE = 140, // From this width, a row's target fits on its first line.
	LEAST_PATH_WIDTH = 30,
	STACKS_MAX = 50, // Of one row.
};

static const enum style state_styles[STATE_COUNT] = {STYLE_GREEN, STYLE_YELLOW, STYLE_BLUE, STYLE_RED};

static void add_figure(struct page *page, enum style style, const char *text)
{
	page_printf(page, style, "%*s", FIGURE_WIDTH, text);
}

static void add_title(struct page *page, const struct top_view *view)
{
	const struct profile *profile = view->profile;
	const struct profile_info *info = &profile->info;
	time_t seconds = (time_t)((info->start_unix_ns + info->end_ns - info->start_ns) / NS_PER_S);
	uint64_t lost_ns = 0;
	char clock[16] = "";
	struct tm fields;

	vector_for_each (thread, &profile->threads)
		lost_ns += thread->state_ns[STATE_LOST];
	if (info->start_unix_ns && localtime_r(&seconds, &fields))
		strftime(clock, sizeof(clock), "%T ", &fields);
	page_printf(page, STYLE_PLAIN, "dwell top %s", clock);
	page_text(page, STYLE_BOLD, page->width * 2 / 5, catalog_text(profile->catalog, info->command));
	page_printf(page, STYLE_PLAIN, ", last %.1f s, %s",
		    (double)(info->end_ns - info->start_ns) / NS_PER_S,
		    catalog_text(profile->catalog, info->backend));
	if (view->is_paused || view->shows_stacks)
		page_printf(page, STYLE_YELLOW, ", paused");
	if (lost_ns)
		page_printf(page, STYLE_RED, ", %s lost", format_duration(lost_ns).text);
	else if (info->lost_records)
		page_printf(page, STYLE_RED, ", records lost");
	page_end_line(page);
}

static void add_filters(struct page *page, const struct top_view *view)
{
	const char *frames = view->filters[FILTER_FRAMES], *threads = view->filters[FILTER_THREADS];

	if (!frames && !threads)
		return;
	page_printf(page, STYLE_YELLOW, "Only %s%s%s%s%s", frames ? "stacks that match " : "", frames ?: "",
		    frames && threads ? ", in " : "", threads ? "threads named " : "", threads ?: "");
	page_end_line(page);
}

// It always takes the same lines, so that the tables do not jump as its words change.
static void add_verdict(struct page *page, const struct top_view *view)
{
	const struct profile *profile = view->profile;
	size_t lines = MIN(page->height / 5, page->width >= WIDE ? 3 : 4), end = page->line + lines;

	page_paragraph(page, STYLE_BOLD, lines, view->overview->verdict.text);
	page->line = end;
	for (size_t i = 0; i < MIN(profile->info.notes.count, page->height / 20); i++) {
		page_printf(page, STYLE_DIM, "Note: %s",
			    catalog_text(profile->catalog, profile->info.notes.items[i]));
		page_end_line(page);
	}
}

// Where the five figures of a request or a thread begin.
static size_t figures_column(const struct page *page)
{
	return MIN(saturating_sub(page->width, (size_t)5 * FIGURE_WIDTH), NAME_COLUMN_MAX);
}

static void add_heading(struct page *page, const char *title, size_t shown, size_t count,
			const char *const columns[5])
{
	if (shown < count)
		page_printf(page, STYLE_BOLD, "%s (%zu of %zu rows)", title, shown, count);
	else
		page_printf(page, STYLE_BOLD, "%s", title);
	page_tab(page, figures_column(page));
	for (int i = 0; i < 5 && columns[i]; i++)
		add_figure(page, STYLE_BOLD, columns[i]);
	page_end_line(page);
}

static void add_requests(struct page *page, const struct top_view *view)
{
	size_t count = view->requests.all.count, shown = MIN(count, page->height / 10);

	if (!profile_times_requests(view->profile) || page->height < 10)
		return;
	add_heading(page, count ? "Requests" : "Requests: none", shown, count,
		    (const char *[]){"count", "p50", "p90", "p99", "max"});
	for (size_t i = 0; i < shown; i++) {
		const struct request_group *group = &view->requests.all.items[i];

		page_tab(page, 2);
		page_text(page, STYLE_PLAIN, saturating_sub(figures_column(page), 2),
			  catalog_text(view->profile->catalog, group->name));
		page_tab(page, figures_column(page));
		add_figure(page, STYLE_PLAIN, format_count(group->durations.count).text);
		add_figure(page, STYLE_PLAIN, format_duration(group->p50_ns).text);
		add_figure(page, STYLE_PLAIN, format_duration(group->p90_ns).text);
		add_figure(page, STYLE_PLAIN, format_duration(group->p99_ns).text);
		add_figure(page, STYLE_PLAIN, format_duration(group->durations.most).text);
		if (group->is_pipelined)
			page_printf(page, STYLE_DIM, "  pipelined");
		page_end_line(page);
	}
	page_end_line(page);
}

static void add_threads(struct page *page, const struct top_view *view)
{
	const struct thread_groups *groups = &view->overview->thread_groups;
	size_t shown = MIN(groups->threads.count, page->height / 6);
	bool has_lost = view->selection->total.state_weight[STATE_LOST];

	if (!shown)
		return;
	add_heading(page, "Threads", shown, groups->threads.count,
		    (const char *[]){"time", "running", "runnable", "blocked", has_lost ? "lost" : NULL});
	for (size_t i = 0; i < shown; i++) {
		const struct thread_group *group = &groups->threads.items[i];
		AUTO_FREE char *detail =
			group->members == 1
				? format_string(" %d", group->id)
				: format_string(" (%s threads)", format_count(group->members).text);
		size_t room = saturating_sub(figures_column(page), 2 + strlen(detail));
		AUTO_FREE char *name = thread_group_label(groups, group, room);

		page_tab(page, 2);
		page_text(page, STYLE_PLAIN, room, name);
		page_printf(page, STYLE_DIM, "%s", detail);
		page_tab(page, figures_column(page));
		add_figure(page, STYLE_PLAIN, format_duration(group->total.weight).text);
		for (int state = 0; state < STATE_LOST + has_lost; state++)
			add_figure(page, state_styles[state],
				   format_share(group->total.state_weight[state], group->total.weight).text);
		page_end_line(page);
	}
	page_end_line(page);
}

static size_t target_count(const struct top_row *row)
{
	return row->of_threads ? row->of_threads->targets.count : 0;
}

static void add_target(struct page *page, const struct top_view *view, const struct top_row *row,
		       size_t index)
{
	const struct target_total *total = &row->of_threads->targets.items[index];
	AUTO_FREE char *phrase = target_phrase(view->profile->catalog, &total->target);
	enum style style = row->is_idle ? STYLE_DIM : STYLE_PLAIN;

	if (total->weight < scale(row->tally.weight, 99, 100))
		page_printf(page, style, "%s ", format_share(total->weight, row->tally.weight).text);
	page_printf(page, style, "for %s", phrase);
}

static enum style style_of(const struct top_row *row)
{
	if (row->of_threads && row->of_threads->class == ROW_RUNNING)
		return STYLE_GREEN;
	return row->of_threads && row->of_threads->wait_kind == WAIT_CPU_QUEUE ? STYLE_YELLOW : STYLE_BLUE;
}

// Without ending the line.
static void add_site(struct page *page, const struct top_view *view, const struct top_row *row)
{
	enum style style = row->is_idle ? STYLE_DIM : STYLE_PLAIN;
	struct short_text share = format_share(row->tally.weight, view->overview->active_weight);
	uint64_t longest_ns = tally_longest_at_least(&row->tally);
	AUTO_FREE char *longest = format_string("%s%s", longest_ns > row->tally.longest_ns ? ">" : "",
						format_duration(longest_ns).text);

	page_printf(page, style, "%5s %8s %7s %8s  ",
		    row->is_idle    ? "idle"
		    : row->of_tasks ? ""
				    : share.text,
		    format_duration(row->tally.weight).text,
		    row->tally.count ? format_count(row->tally.count).text : "", longest_ns ? longest : "");
	page_printf(page, row->is_idle ? STYLE_DIM : style_of(row), "%s%s", row->state,
		    *row->name ? ": " : "");
	page_printf(page, style, "%s", row->name);
}

static bool has_detail(const struct top_row *row)
{
	return target_count(row) || row->of_tasks;
}

static size_t lines_of(const struct page *page, const struct top_row *row)
{
	return 1 + (has_detail(row) && page->width < WIDE);
}

static void add_row(struct page *page, const struct top_view *view, const struct top_row *row)
{
	add_site(page, view, row);
	if (lines_of(page, row) > 1) {
		page_end_line(page);
		page_tab(page, SITE_COLUMN + 2);
	} else if (has_detail(row)) {
		page_printf(page, STYLE_PLAIN, ", ");
	}
	if (row->of_tasks) {
		AUTO_FREE char *mean = task_waits_mean_text(view->overview->tasks, row->of_tasks);

		page_printf(page, row->is_idle ? STYLE_DIM : STYLE_PLAIN, "%s on average", mean);
	} else if (target_count(row)) {
		add_target(page, view, row, 0);
	}
	page_tab(page, MAX(page->column + 2, page->width * 11 / 20));
	if (page->width >= WIDE && page->column + LEAST_PATH_WIDTH <= page->width && row->branch_count &&
	    *row->name) {
		AUTO_FREE char *path = collapsed_path_text(row->paths, row->branches[0].collapsed,
							   page->width - page->column, NULL, 0);

		page_printf(page, STYLE_DIM, "%s", path);
	}
	page_end_line(page);
}

static void add_site_heading(struct page *page, enum top_order order)
{
	const char *marks[TOP_ORDER_COUNT] = {" ", " ", " ", ""};

	marks[order] = "*";
	page_printf(page, STYLE_BOLD, "share     time%s  waits%s longest%s Call sites%s", marks[BY_TIME],
		    marks[BY_WAITS], marks[BY_LONGEST], marks[BY_NAME]);
	page_end_line(page);
}

static void scroll_to_selection(const struct page *page, struct top_view *view)
{
	size_t first = view->selected, lines = lines_of(page, &view->rows.items[first]);

	while (first > view->first_row &&
	       page->line + (lines += lines_of(page, &view->rows.items[first - 1])) <= page->height)
		first--;
	view->first_row = first;
}

static void add_rows(struct page *page, struct top_view *view)
{
	add_site_heading(page, view->order);
	scroll_to_selection(page, view);
	for (size_t i = view->first_row; i < view->rows.count && page->line < page->height; i++) {
		if (i == view->selected)
			page->highlighted = page->line + 1;
		add_row(page, view, &view->rows.items[i]);
	}
}

static void add_stack(struct page *page, const struct top_view *view, const struct top_row *row,
		      const struct branch *branch)
{
	page_end_line(page);
	page_printf(page, STYLE_BOLD, "%5s %8s  %s", format_share(branch->weight, row->tally.weight).text,
		    format_duration(branch->weight).text, catalog_text(view->profile->catalog, branch->name));
	if (branch->name && branch->name_lead < scale(branch->weight, 90, 100))
		page_printf(page, STYLE_PLAIN, " and others");
	page_end_line(page);
	for (path_id path = branch->collapsed; path; path = row->paths->nodes.items[path].caller) {
		const struct function *function = path_function(row->paths, path);
		AUTO_FREE char *name = function_text(function, page->width * 3 / 4);

		page_tab(page, 16);
		page_printf(page, STYLE_PLAIN, "%s", name);
		if (function->named && function->kind == FUNCTION_USER && *function->module)
			page_printf(page, STYLE_DIM, " (%s)", module_short_name(function->module));
		page_end_line(page);
	}
}

static void add_stacks(struct page *page, struct top_view *view)
{
	const struct top_row *row = &view->rows.items[view->selected];
	AUTO(page) struct page all = {.width = page->width, .height = SIZE_MAX};

	add_site_heading(page, view->order);
	add_site(page, view, row);
	page_end_line(page);
	for (size_t i = 0; i < MIN(target_count(row), STACKS_MAX); i++) {
		page_tab(&all, 16);
		add_target(&all, view, row, i);
		page_end_line(&all);
	}
	for (size_t i = 0; i < MIN(row->branch_count, STACKS_MAX); i++)
		add_stack(&all, view, row, &row->branches[i]);
	if (row->branch_count > STACKS_MAX)
		page_printf(&all, STYLE_DIM, "and %zu more stacks", row->branch_count - STACKS_MAX);

	size_t top = page->line, room = saturating_sub(page->height, top);
	view->first_stack_line = MIN(view->first_stack_line, saturating_sub(all.line + !!all.column, room));
	vector_for_each (span, &all.spans) {
		if (span->line < view->first_stack_line)
			continue;
		page->line = top + span->line - view->first_stack_line;
		page->column = span->column;
		page_text(page, span->style, SIZE_MAX, span->text);
	}
}

void top_lay_out(struct page *page, struct top_view *view)
{
	if (!view->profile) {
		page_printf(page, STYLE_PLAIN, "dwell top: waiting for the first second...");
		return;
	}
	add_title(page, view);
	add_filters(page, view);
	if (!view->rows.count) {
		page_printf(page, STYLE_PLAIN,
			    query_is_filtered(&view->query) ? "Nothing matches." : "No thread was seen.");
	} else if (view->shows_stacks) {
		add_stacks(page, view);
	} else {
		add_verdict(page, view);
		add_requests(page, view);
		add_threads(page, view);
		add_rows(page, view);
	}
}
