// The report's lists of parked tasks.
#include "analysis/summary/function_text.h"
#include "base/number.h"
#include "views/report/text_report.h"

enum {
	WAITS_SHOWN = 5,
	PATHS_SHOWN = 2,
	MUCH_PERCENT = 10, // Of its row, for a second path.
};

static void print_function(const struct text_report *report, function_id function)
{
	const struct paths *paths = report->overview->tasks->selection->paths;
	AUTO_FREE char *text = function_text(&paths->functions.items[function], report->width * 2 / 5);

	fputs(text, report->out);
}

static void print_paths(const struct text_report *report, const struct task_wait *wait)
{
	struct paths *paths = report->overview->tasks->selection->paths;

	for (size_t i = 0; i < MIN(wait->branches.count, report->limit ?: PATHS_SHOWN); i++) {
		const struct branch *branch = &wait->branches.items[i];
		char lead[sizeof(struct short_text) + 1] = "";

		// The row itself says as much as a path of two functions.
		if ((i && branch->weight < scale(wait->weight, MUCH_PERCENT, 100)) ||
		    paths->nodes.items[branch->collapsed].depth <= 2)
			continue;
		if (wait->branches.count > 1)
			snprintf(lead, sizeof(lead), "%s ", format_share(branch->weight, wait->weight).text);

		AUTO_FREE char *text = collapsed_path_text(
			paths, branch->collapsed, saturating_sub(report->width, ROW_INDENT + strlen(lead)),
			NULL, 0);
		fprintf(report->out, "%*s%s%s%s%s\n", ROW_INDENT, "", report->colour.dim, lead, text,
			report->colour.reset);
	}
}

static void print_wait(const struct text_report *report, const struct task_wait *wait, uint64_t whole)
{
	AUTO_FREE char *mean = task_waits_mean_text(report->overview->tasks, wait);

	if (wait->standing == TASK_IDLE)
		report_amount(report, format_duration(wait->weight));
	else
		report_row(report, wait->weight, whole);
	fprintf(report->out, "%s%s%s: %s", report->colour.blue, task_reason_name(wait->reason),
		report->colour.reset, report->colour.bold);
	print_function(report, wait->call_site);
	fprintf(report->out, "%s (", report->colour.reset);
	print_function(report, wait->function);
	fprintf(report->out, "), %s%s\n", mean, wait->standing == TASK_UNCLEAR ? ", perhaps idle" : "");
	if (wait->standing != TASK_IDLE || report->limit)
		print_paths(report, wait);
}

void print_task_waits(const struct text_report *report, bool idle)
{
	const struct task_waits *tasks = report->overview->tasks;
	size_t shown = 0, rest = 0;

	if (!tasks)
		return;
	uint64_t whole = idle ? tasks->weights[TASK_IDLE]
			      : tasks->weights[TASK_HELD_UP] + tasks->weights[TASK_UNCLEAR];
	uint64_t left = whole;

	// Those that are surely held up come first, however many others may be.
	for (enum task_standing standing = 0; standing < TASK_STANDING_COUNT; standing++) {
		vector_for_each (wait, &tasks->all) {
			if (wait->standing != standing || (standing == TASK_IDLE) != idle)
				continue;
			if (shown == (report->limit ?: WAITS_SHOWN)) {
				rest++;
				continue;
			}
			if (!shown++)
				report_heading(
					report,
					idle ? "Idle %ss: %s of waiting for work"
					     : "Waiting %ss: %s, off the threads; numbers are averages",
					wait->noun, format_duration(whole).text);
			print_wait(report, wait, whole);
			left -= wait->weight;
		}
	}
	if (!rest)
		return;
	report_amount(report, format_duration(left));
	fprintf(report->out, "%s more\n", format_count(rest).text);
}
