// The report's tables of processes and threads.
#include <ctype.h>

#include "base/number.h"
#include "cli/report_page.h"

enum {
	NAME_COLUMN = 38,
	PROCESSES_SHOWN = 8,
	THREADS_SHOWN = 8, // In all.
	STEPS_SHOWN = 15,
};

// Digits that differ between members become one `*`.
static char *crew_name(const struct crew *crew)
{
	if (crew->members == 1 && crew->earlier_name)
		return format_string("%s, then %s", crew->earlier_name, crew->name);

	char *name = allocate(strlen(crew->name) + 1, 1), *end = name;
	for (const char *at = crew->name; *at; at++) {
		if (!crew->names_differ || !isdigit((unsigned char)*at))
			*end++ = *at;
		else if (end == name || end[-1] != '*')
			*end++ = '*';
	}

	return name;
}

static bool shows_lost(const struct page *page)
{
	return page->selection->total.state_weight[STATE_LOST] > 0;
}

static void print_columns(const struct page *page, const char *title)
{
	if (page->selection->counter != WALL_TIME)
		page_heading(page, "%-*s %9s %8s", NAME_COLUMN, title, "total", "share");
	else
		page_heading(page, "%-*s %9s %8s %8s %8s%s", NAME_COLUMN, title, "time", "running",
			     "runnable", "blocked", shows_lost(page) ? "     lost" : "");
}

static void print_split(const struct page *page, size_t used, const struct thread_total *total)
{
	const char *colours[STATE_COUNT] = {page->colour.green, page->colour.yellow, page->colour.blue,
					    page->colour.red};

	fprintf(page->out, "%*s %9s", (int)excess(NAME_COLUMN, used), "",
		page_weight(page, total->weight).text);
	if (page->selection->counter != WALL_TIME) {
		fprintf(page->out, " %8s\n", format_share(total->weight, page->selection->total.weight).text);
		return;
	}
	for (int state = 0; state < STATE_LOST + shows_lost(page); state++)
		fprintf(page->out, " %s%8s%s", colours[state],
			format_share(total->state_weight[state], total->weight).text, page->colour.reset);
	fputc('\n', page->out);
}

// `members` is the plural noun for them.
static void print_crew(const struct page *page, const char *indent, const struct crew *crew,
		       const char *members)
{
	AUTO_FREE char *name = crew_name(crew);
	AUTO_FREE char *detail =
		crew->members == 1 ? format_string(" %d", crew->id)
				   : format_string(" (%s %s)", format_count(crew->members).text, members);
	size_t used = strlen(indent) + strlen(detail);

	fputs(indent, page->out);
	used += page_text(page, name, excess(NAME_COLUMN, used));
	fprintf(page->out, "%s%s%s", page->colour.dim, detail, page->colour.reset);
	print_split(page, used, &crew->total);
}

static void add_to_rest(struct crew *rest, const struct crew *crew)
{
	rest->members += crew->members;
	thread_total_add(&rest->total, &crew->total);
}

static void print_rest(const struct page *page, const char *indent, const struct crew *rest)
{
	if (rest->members)
		print_split(
			page,
			(size_t)fprintf(page->out, "%sand %s more", indent, format_count(rest->members).text),
			&rest->total);
}

// Returns how many rows it wrote.
static size_t print_threads_of(const struct page *page, const struct crew *process, size_t limit)
{
	const struct crews *crews = &page->overview->crews;
	struct crew rest = {0};
	size_t rows = 0;

	if (process->threads == process->members || !limit)
		return 0;
	vector_for_each (crew, &crews->threads) {
		if (crew->parent != process->index)
			continue;
		if (rows++ < limit)
			print_crew(page, "    ", crew, "threads");
		else
			add_to_rest(&rest, crew);
	}
	print_rest(page, "    ", &rest);
	return rows;
}

void print_crews(const struct page *page)
{
	const struct crews *crews = &page->overview->crews;
	size_t thread_rows = 0;
	struct crew rest = {0};

	print_columns(page, crews->thread_count > crews->process_count ? "Processes and their threads"
								       : "Processes");
	for (size_t i = 0; i < crews->processes.count; i++) {
		const struct crew *process = &crews->processes.items[i];

		if (i >= (page->limit ?: PROCESSES_SHOWN)) {
			add_to_rest(&rest, process);
			continue;
		}
		print_crew(page, "  ", process, "processes");
		thread_rows +=
			print_threads_of(page, process, page->limit ?: excess(THREADS_SHOWN, thread_rows));
	}
	print_rest(page, "  ", &rest);
}

static int compare_by_start(const void *left, const void *right)
{
	return COMPARE(((const struct crew *)left)->start_ns, ((const struct crew *)right)->start_ns);
}

void print_steps(const struct page *page)
{
	AUTO(crews) struct crews crews = crews_find(page->selection, SIZE_MAX);
	size_t shown = MIN(crews.threads.count, page->limit ?: STEPS_SHOWN);
	struct crew rest = {0};

	while (!page->limit && shown > 1 &&
	       crews.threads.items[shown - 1].total.weight < page->selection->total.weight / 100)
		shown--;
	qsort(crews.threads.items, shown, sizeof(struct crew), compare_by_start);
	print_columns(page, "Steps, and when each began");
	for (size_t i = 0; i < crews.threads.count; i++) {
		const struct crew *step = &crews.threads.items[i];
		AUTO_FREE char *start = format_string(
			"%9.3f s  ",
			(double)excess(step->start_ns, page->selection->profile->info.start_ns) / NS_PER_S);

		if (i < shown)
			print_crew(page, start, step, "threads");
		else
			add_to_rest(&rest, step);
	}
	print_rest(page, "             ", &rest);
}
