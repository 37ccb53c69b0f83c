// The parts of the report that speak of the whole: its title, its order, and how far to trust it.
#include <time.h>

#include "base/number.h"
#include "views/report/text_report.h"

enum {
	REASONS_SHOWN = 3,
	REASON_SHOWN_PERMILLE = 5,
	NAME_WIDTH = 50,
};

void print_extent(const struct text_report *report)
{
	const struct selection *selection = report->selection;
	const struct thread_groups *thread_groups = &report->overview->thread_groups;

	fprintf(report->out, "%s", format_duration(selection->to_ns - selection->from_ns).text);
	fprintf(report->out, ", %s thread%s", format_count(thread_groups->thread_count).text,
		plural(thread_groups->thread_count));
	if (thread_groups->process_count > 1)
		fprintf(report->out, " in %s processes", format_count(thread_groups->process_count).text);
}

// The time of day and the files, where there are any to tell of.
static void print_origin(const struct text_report *report)
{
	const struct profile_info *info = &report->selection->profile->info;
	time_t seconds = (time_t)(info->start_unix_ns / NS_PER_S);
	struct tm fields;
	char start[64] = "";

	if (info->start_unix_ns && localtime_r(&seconds, &fields))
		strftime(start, sizeof(start), "; started %F %T %z", &fields);
	fprintf(report->out, "%s%s", start, info->merged_files ? "; " : "");
	if (info->merged_runs == 1)
		fprintf(report->out, "%s files, joined into one run", format_count(info->merged_files).text);
	else if (info->merged_runs)
		fprintf(report->out, "%s files, laid side by side as %s runs",
			format_count(info->merged_files).text, format_count(info->merged_runs).text);
	fputc('\n', report->out);
}

void print_title(const struct text_report *report)
{
	static const char *const views[] = {
		[VIEW_WALL] = "",
		[VIEW_BLAME] =
			"Blame: blocked time, charged to what the threads that ended each wait were doing.\n",
		[VIEW_CRITICAL_PATH] =
			"Critical path: one thread's time, with each wait replaced by what it waited for.\n",
	};
	const struct selection *selection = report->selection;
	const struct profile_info *info = &selection->profile->info;

	if (info->command) {
		fputs(report->colour.bold, report->out);
		report_text(report, catalog_text(report->catalog, info->command), report->width);
		fprintf(report->out, "%s\n", report->colour.reset);
	}
	print_extent(report);
	if (selection->counter != WALL_TIME) {
		fprintf(report->out, ", %s of ", report_weight(report, selection->total.weight).text);
		report_text(report, selection->event, NAME_WIDTH);
	}
	fputs(query_is_filtered(selection->query) ? " after filters; back end " : "; back end ", report->out);
	report_text(report, catalog_text(report->catalog, info->backend), NAME_WIDTH);
	print_origin(report);
	fputs(views[selection->query->view], report->out);
	if (selection->query->only_requests)
		fprintf(report->out, "Only the time inside requests that took longer than %s.\n",
			format_duration(selection->query->slower_than_ns).text);
}

void print_verdict(const struct text_report *report, const char *prefix)
{
	vector_for_each (sentence, &report->overview->verdict.sentences) {
		AUTO_FREE char *line = format_string("%s%s", prefix, *sentence);

		// In a file or a pipe each sentence stays on one line, for head and grep.
		fputs(report->colour.bold, report->out);
		if (report->is_terminal)
			report_paragraph(report, prefix, line);
		else
			fprintf(report->out, "%s\n", line);
		fputs(report->colour.reset, report->out);
	}
}

void print_trust(const struct text_report *report)
{
	const struct selection *selection = report->selection;
	uint64_t whole = report->overview->incomplete.whole_weight;
	uint64_t lost = selection->total.state_weight[STATE_LOST],
		 records = selection->profile->info.lost_records;

	fprintf(report->out, "%s of the %s has whole stacks",
		whole ? format_share(whole, selection->total.weight).text : "None",
		selection->in_ns ? "time" : "total");
	if (lost)
		fprintf(report->out, "; %s%s (%s) was lost%s", report->colour.red,
			report_weight(report, lost).text, format_share(lost, selection->total.weight).text,
			report->colour.reset);
	if (records)
		fprintf(report->out, "; %s%s record%s lost%s", report->colour.red, format_count(records).text,
			plural(records), report->colour.reset);
	fputs(lost || records ? "\n" : "; nothing was lost\n", report->out);
}

static void print_reason(const struct text_report *report, const struct incomplete_reason *reason)
{
	report_row(report, reason->weight, report->selection->total.weight);
	fputs(reason->reason, report->out);
	if (*reason->binary) {
		fputs(", in ", report->out);
		report_text(report, module_short_name(reason->binary), NAME_WIDTH);
	}
	fputc('\n', report->out);
	if (*reason->fix)
		fprintf(report->out, "%*s%s%s%s\n", ROW_INDENT, "", report->colour.dim, reason->fix,
			report->colour.reset);
}

// Wall time already shows what its clock sampled.
static void print_other_events(const struct text_report *report)
{
	const struct selection *selection = report->selection;
	const struct profile_info *info = &selection->profile->info;
	size_t shown = 0;

	for (size_t i = 0; i < info->counters.count; i++) {
		const char *name = catalog_text(report->catalog, info->counters.items[i].name);

		if (!info->counters.items[i].samples || selection_has_counter(selection, i) ||
		    (info->has_wall_time && strcmp(name, "cpu-clock") == 0))
			continue;
		fputs(shown++ ? ", " : "Also recorded, for --event: ", report->out);
		report_text(report, name, NAME_WIDTH);
	}
	if (shown)
		fputc('\n', report->out);
}

void print_notes(const struct text_report *report)
{
	vector_for_each (note, &report->selection->profile->info.notes) {
		AUTO_FREE char *safe = text_safe(catalog_text(report->catalog, *note), NULL);
		AUTO_FREE char *line = format_string("Note: %s", safe);

		report_paragraph(report, "      ", line);
	}
}

static void print_quality(const struct text_report *report)
{
	const struct incomplete_stacks *incomplete = &report->overview->incomplete;
	const struct profile_info *info = &report->selection->profile->info;

	fputc('\n', report->out);
	if (report->selection->total.weight)
		print_trust(report);
	for (size_t i = 0; i < MIN(incomplete->all.count, report->limit ?: REASONS_SHOWN); i++)
		if (report->limit || incomplete->all.items[i].weight >= scale(report->selection->total.weight,
									      REASON_SHOWN_PERMILLE, 1000))
			print_reason(report, &incomplete->all.items[i]);
	print_other_events(report);
	if (!info->has_wall_time)
		fputs("Note: this file has no scheduler records, so it does not show waiting.\n",
		      report->out);
	print_notes(report);
	if (report->overview->could_time_requests)
		fputs("This is a server: to see why its slow requests are slow, record with --requests.\n",
		      report->out);
}

void print_overview(const struct text_report *report)
{
	const struct verdict *verdict = &report->overview->verdict;
	bool tasks_lead = verdict->findings.count && verdict->findings.items[0].is_of_tasks;

	// Every parked task is in the same function, so a list of functions would say nothing.
	if (report->overview->tasks && report->selection->counter != WALL_TIME) {
		print_task_waits(report, false);
		print_task_waits(report, true);
	} else if (report->selection->total.weight) {
		if (report->selection->counter == WALL_TIME)
			fputc('\n', report->out);
		print_verdict(report, "");
		if (tasks_lead)
			print_task_waits(report, false);
		if (report->selection->query->view == VIEW_CRITICAL_PATH)
			print_steps(report);
		else
			print_thread_groups(report);
		print_profile_rows(report);
		if (!tasks_lead)
			print_task_waits(report, false);
		print_task_waits(report, true);
		print_targets(report);
		print_causes(report);
		print_locks(report);
	}
	print_syscalls(report);
	print_quality(report);
}
