// The report's tables of processes and threads.
#include "base/number.h"
#include "views/report/text_report.h"

enum {
	NAME_COLUMN = 44,
	PROCESSES_SHOWN = 8,
	THREADS_SHOWN = 8, // In all.
	STEPS_SHOWN = 15,
	SETS_SHOWN = 30,
};

static bool shows_lost(const struct text_report *report)
{
	return report->selection->total.state_weight[STATE_LOST] > 0;
}

static void print_columns(const struct text_report *report, const char *title)
{
	if (report->selection->counter != WALL_TIME)
		report_heading(report, "%-*s %9s %8s", NAME_COLUMN, title, "total", "share");
	else
		report_heading(report, "%-*s %9s %8s %8s %8s%s", NAME_COLUMN, title, "time", "running",
			       "runnable", "blocked", shows_lost(report) ? "     lost" : "");
}

static void print_split(const struct text_report *report, size_t used, const struct thread_total *total)
{
	const char *colours[STATE_COUNT] = {report->colour.green, report->colour.yellow, report->colour.blue,
					    report->colour.red};

	fprintf(report->out, "%*s %9s", (int)saturating_sub(NAME_COLUMN, used), "",
		report_weight(report, total->weight).text);
	if (report->selection->counter != WALL_TIME) {
		fprintf(report->out, " %8s\n",
			format_share(total->weight, report->selection->total.weight).text);
		return;
	}
	for (int state = 0; state < STATE_LOST + shows_lost(report); state++)
		fprintf(report->out, " %s%8s%s", colours[state],
			format_share(total->state_weight[state], total->weight).text, report->colour.reset);
	fputc('\n', report->out);
}

// `members` is the plural noun for them.
static void print_thread_group(const struct text_report *report, const char *indent,
			       const struct thread_group *thread_group, const char *members)
{
	AUTO_FREE char *detail =
		thread_group->members == 1
			? format_string(" %d", thread_group->id)
			: format_string(" (%s %s)", format_count(thread_group->members).text, members);
	size_t used = strlen(indent) + strlen(detail);
	AUTO_FREE char *name = thread_group_label(&report->overview->thread_groups, thread_group,
						  saturating_sub(NAME_COLUMN, used));

	fputs(indent, report->out);
	used += report_text(report, name, saturating_sub(NAME_COLUMN, used));
	fprintf(report->out, "%s%s%s", report->colour.dim, detail, report->colour.reset);
	print_split(report, used, &thread_group->total);
}

static void add_to_rest(struct thread_group *rest, const struct thread_group *thread_group)
{
	rest->members += thread_group->members;
	thread_total_add(&rest->total, &thread_group->total);
}

static void print_rest(const struct text_report *report, const char *indent, const struct thread_group *rest)
{
	if (rest->members)
		print_split(report,
			    (size_t)fprintf(report->out, "%sand %s more", indent,
					    format_count(rest->members).text),
			    &rest->total);
}

// Returns how many rows it wrote.
static size_t print_threads_of(const struct text_report *report, const struct thread_group *process,
			       size_t limit)
{
	const struct thread_groups *thread_groups = &report->overview->thread_groups;
	struct thread_group rest = {0};
	size_t rows = 0;

	if (process->threads == process->members || !limit)
		return 0;
	vector_for_each (thread_group, &thread_groups->threads) {
		if (thread_group->parent != process->index)
			continue;
		if (rows++ < limit)
			print_thread_group(report, "    ", thread_group, "threads");
		else
			add_to_rest(&rest, thread_group);
	}
	print_rest(report, "    ", &rest);
	return rows;
}

void print_thread_groups(const struct text_report *report)
{
	const struct thread_groups *thread_groups = &report->overview->thread_groups;
	size_t thread_rows = 0;
	struct thread_group rest = {0};

	print_columns(report, thread_groups->thread_count > thread_groups->process_count
				      ? "Processes and their threads"
				      : "Processes");
	for (size_t i = 0; i < thread_groups->processes.count; i++) {
		const struct thread_group *process = &thread_groups->processes.items[i];

		if (i >= (report->limit ?: PROCESSES_SHOWN)) {
			add_to_rest(&rest, process);
			continue;
		}
		print_thread_group(report, "  ", process, "processes");
		thread_rows += print_threads_of(report, process,
						report->limit ?: saturating_sub(THREADS_SHOWN, thread_rows));
	}
	print_rest(report, "  ", &rest);
}

// A cgroup's path is told from others by its end, so a long name gets a line of its own.
static void print_process_set(const struct text_report *report, const struct set_total *set)
{
	AUTO_FREE char *detail = format_string(" (%s process%s)", format_count(set->processes).text,
					       set->processes == 1 ? "" : "es");
	size_t used = (size_t)fprintf(report->out, "  ");

	used += report_text(report, *set->name ? set->name : "[none]", SIZE_MAX) + strlen(detail);
	fprintf(report->out, "%s%s%s%s", report->colour.dim, detail, report->colour.reset,
		used > NAME_COLUMN ? "\n" : "");
	print_split(report, used > NAME_COLUMN ? 0 : used, &set->total);
}

void print_process_sets(const struct text_report *report, const set_totals *sets, enum grouping grouping)
{
	static const char *const titles[GROUPING_COUNT] = {"Services", "Containers", "Cgroups"};
	struct thread_group rest = {0};

	print_columns(report, titles[grouping]);
	for (size_t i = 0; i < sets->count; i++) {
		if (i < (report->limit ?: SETS_SHOWN))
			print_process_set(report, &sets->items[i]);
		else
			add_to_rest(&rest,
				    &(struct thread_group){.members = 1, .total = sets->items[i].total});
	}
	print_rest(report, "  ", &rest);
}

static int compare_by_start(const void *left, const void *right)
{
	return COMPARE(((const struct thread_group *)left)->start_ns,
		       ((const struct thread_group *)right)->start_ns);
}

void print_steps(const struct text_report *report)
{
	AUTO(thread_groups) struct thread_groups thread_groups =
		thread_groups_find(report->selection, SIZE_MAX);
	size_t shown = MIN(thread_groups.threads.count, report->limit ?: STEPS_SHOWN);
	struct thread_group rest = {0};

	while (!report->limit && shown > 1 &&
	       thread_groups.threads.items[shown - 1].total.weight < report->selection->total.weight / 100)
		shown--;
	qsort(thread_groups.threads.items, shown, sizeof(struct thread_group), compare_by_start);
	print_columns(report, "Steps, and when each began");
	for (size_t i = 0; i < thread_groups.threads.count; i++) {
		const struct thread_group *group = &thread_groups.threads.items[i];
		AUTO_FREE char *start = format_string(
			"%9.3f s  ",
			(double)saturating_sub(group->start_ns, report->selection->profile->info.start_ns) /
				NS_PER_S);

		if (i < shown)
			print_thread_group(report, start, group, "threads");
		else
			add_to_rest(&rest, group);
	}
	print_rest(report, "             ", &rest);
}
