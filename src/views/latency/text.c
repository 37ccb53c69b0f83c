// Writes requests' percentiles, the causes of slow ones, a histogram and the slowest, as text.
#include <math.h>

#include "base/number.h"
#include "base/text.h"
#include "views/latency/latency_output.h"
#include "views/report/text_report.h"

enum { BAR_WIDTH = 40, CAUSE_INDENT = 13, NAME_WIDTH = 16 };

// In a file or a pipe it stays on one line, for head and grep.
static void print_line(const struct text_report *report, const char *lead, const char *text)
{
	AUTO_FREE char *line = format_string("%s%s", lead, text);
	AUTO_FREE char *indent = format_string("%*s", (int)strlen(lead), "");

	if (report->is_terminal)
		report_paragraph(report, indent, line);
	else
		fprintf(report->out, "%s\n", line);
}

static void print_cause(const struct text_report *report, const struct explained_cause *cause)
{
	AUTO_FREE char *amount = format_string("+%s", format_duration(cause->own.time.extra_ns).text);
	AUTO_FREE char *lead = format_string("%*s  ", CAUSE_INDENT - 2, amount);
	AUTO_FREE char *indent = format_string("%*s", CAUSE_INDENT, "");
	path_id path = cause->behind.text ? cause->behind.time.path : cause->own.time.path;

	fputs(report->colour.bold, report->out);
	print_line(report, lead, cause->own.text);
	if (cause->behind.text)
		print_line(report, indent, cause->behind.text);
	fputs(report->colour.reset, report->out);
	if (report->selection->paths->nodes.items[path].depth < 2)
		return;

	AUTO_FREE char *text =
		collapsed_path_text(report->selection->paths, path, report->width - CAUSE_INDENT, NULL, 0);
	fprintf(report->out, "%s%s%s%s\n", indent, report->colour.dim, text, report->colour.reset);
}

static void print_tier(const struct text_report *report, const struct group_latency *latency,
		       const struct slow_tier *tier)
{
	fprintf(report->out, "\nThe %s", tier == latency->tiers ? "slowest" : "next");
	if (tier->count > 1)
		fprintf(report->out, " %s (%s)", format_count(tier->count).text,
			format_share(tier->count, latency->group->durations.count).text);
	fprintf(report->out, " took %s%s", format_duration(tier->mean_ns).text,
		tier->count > 1 ? " on average" : "");
	if (latency->typical_ns)
		fprintf(report->out, ", and a typical one %s", format_duration(latency->typical_ns).text);
	fputs(tier->causes.count ? ":\n" : ". No cause stands out.\n", report->out);
	vector_for_each (cause, &tier->causes)
		print_cause(report, cause);
	if (tier->shares_thread && tier->causes.count)
		print_line(
			report, "Note: ",
			"their threads served other requests meanwhile, and this is what the threads did.");
}

// The bars grow with the square root, so that a tail of a few requests shows beside thousands.
static void print_histogram(const struct text_report *report, const struct group_latency *latency)
{
	uint64_t most = 0;

	vector_for_each (bin, &latency->bins)
		most = MAX(most, bin->count);
	report_heading(report, "%10s %10s", "Under", "Requests");
	vector_for_each (bin, &latency->bins) {
		size_t length = (size_t)ceil(BAR_WIDTH * sqrt((double)bin->count / (double)most));

		fprintf(report->out, "%10s %10s%s", format_duration(bin->to_ns).text,
			format_count(bin->count).text, length ? "  " : "");
		while (length--)
			fputc('#', report->out);
		fputc('\n', report->out);
	}
}

static void print_slowest(const struct text_report *report, const struct group_latency *latency)
{
	const struct profile *profile = report->selection->profile;

	report_heading(report, "%10s %10s %8s %9s %9s %9s  %s", "Slowest", "At", "Thread", "Running",
		       "Runnable", "Blocked", "Mostly");
	vector_for_each (slowest, &latency->slowest) {
		const struct request *request = slowest->request;
		int used = fprintf(
			report->out, "%10s %8.3f s %8d", format_duration(request->duration_ns).text,
			(double)saturating_sub(request->start_ns, profile->info.start_ns) / NS_PER_S,
			request->thread == NO_THREAD ? 0 : profile->threads.items[request->thread].tid);

		for (enum thread_state state = 0; state < STATE_LOST; state++)
			used += fprintf(report->out, " %9s",
					slowest->state_ns[state]
						? format_duration(slowest->state_ns[state]).text
						: "-");
		if (slowest->cause.text) {
			fputs("  ", report->out);
			report_text(report, slowest->cause.text,
				    report->is_terminal
					    ? MAX(saturating_sub(report->width, (size_t)used + 2), NAME_WIDTH)
					    : SIZE_MAX);
		}
		fputc('\n', report->out);
	}
}

static bool has_other_cause(const struct slow_tier *first, const struct slow_tier *next)
{
	return next->causes.count && (!first->causes.count || strcmp(first->causes.items[0].own.text,
								     next->causes.items[0].own.text) != 0);
}

static void print_group(const struct text_report *report, const struct group_latency *latency)
{
	const struct request_group *group = latency->group;
	const struct query *query = report->selection->query;
	AUTO_FREE char *title = request_group_text(report->catalog, group);

	fprintf(report->out, "%s%s%s\n", report->colour.bold, title, report->colour.reset);
	if (group->is_pipelined)
		print_line(report, "Note: ",
			   "its clients do not wait for replies, as with pipelining or HTTP/2, so these are "
			   "not the times of "
			   "single requests. Record with --requests=FUNCTION.");
	if (group->unfinished.count)
		fprintf(report->out, "%s more did not finish; the longest had taken %s.\n",
			format_count(group->unfinished.count).text,
			format_duration(group->unfinished.items[0]->duration_ns).text);
	if (!group->kept.count)
		return;
	if (!latency->tiers[0].count && query->only_requests)
		fprintf(report->out, "\nNone took longer than %s.\n",
			format_duration(query->slower_than_ns).text);
	else if (!latency->tiers[0].count)
		fputs("\nNone took twice as long as the median. --slower-than 0 shows what all of them "
		      "did.\n",
		      report->out);
	for (const struct slow_tier *tier = latency->tiers; tier < latency->tiers + SLOW_TIERS; tier++)
		if (tier == latency->tiers ? tier->count : has_other_cause(latency->tiers, tier))
			print_tier(report, latency, tier);
	print_histogram(report, latency);
	if (latency->slowest.count)
		print_slowest(report, latency);
}

void latency_print(FILE *out, const struct selection *selection, const struct latency *latency)
{
	struct overview overview = {.selection = selection};
	struct text_report report = text_report_open(out, &overview, 0);

	if (!latency->groups.all.count)
		fputs(query_is_filtered(selection->query) ? "No request matches the filters.\n"
							  : "The recording has no requests.\n",
		      out);
	vector_for_each (explained, &latency->explained) {
		fputs(explained == latency->explained.items ? "" : "\n", out);
		print_group(&report, explained);
	}
	for (size_t i = latency->explained.count; i < latency->groups.all.count; i++) {
		AUTO_FREE char *title = request_group_text(report.catalog, &latency->groups.all.items[i]);

		fprintf(out, "%s%s\n", i == latency->explained.count ? "\n" : "", title);
	}
	fputs(selection->profile->info.notes.count ? "\n" : "", out);
	print_notes(&report);
}
