// Columns, names and paths, as every part of the text report writes them.
#include "views/report/text_report.h"

#include <stdarg.h>

#include "base/number.h"

enum {
	DEFAULT_WIDTH = 110,
	LEAST_WIDTH = 60,

	COMM_WIDTH = 32,
	COMPARED_PATHS_MAX = 128, // More than a screen or two shows.
	COMPARED_BRANCHES = 3,
};

struct text_report text_report_open(FILE *out, struct overview *overview, size_t limit)
{
	unsigned columns = terminal_columns(out);

	return (struct text_report){
		.out = out,
		.colour = terminal_palette(out),
		.width = columns ? MAX(columns, LEAST_WIDTH) : DEFAULT_WIDTH,
		.is_terminal = columns != 0,
		.limit = limit,
		.overview = overview,
		.selection = overview->selection,
		.catalog = overview->selection->profile->catalog,
	};
}

struct short_text report_weight(const struct text_report *report, uint64_t weight)
{
	static const uint64_t billion = 1000000000;
	struct short_text result;

	if (report->selection->in_ns)
		return format_duration(weight);
	if (weight < billion / 1000)
		return format_count(weight);
	snprintf(result.text, sizeof(result.text), "%.1f %s",
		 (double)weight / (double)(weight < billion ? billion / 1000 : billion),
		 weight < billion ? "M" : "G");
	return result;
}

void report_heading(const struct text_report *report, const char *format, ...)
{
	va_list arguments;

	fprintf(report->out, "\n%s", report->colour.bold);
	va_start(arguments, format);
	vfprintf(report->out, format, arguments);
	va_end(arguments);
	fprintf(report->out, "%s\n", report->colour.reset);
}

void report_row(const struct text_report *report, uint64_t weight, uint64_t whole)
{
	fprintf(report->out, "%6s %9s  ", format_share(weight, whole).text,
		report_weight(report, weight).text);
}

void report_amount(const struct text_report *report, struct short_text amount)
{
	fprintf(report->out, "%*s  ", ROW_INDENT - 2, amount.text);
}

// The bytes of the first `limit` characters of valid text. Sets `*count` to how many characters those are.
static size_t measure(const char *text, size_t limit, size_t *count)
{
	size_t size = 0;
	uint32_t character;

	for (*count = 0; text[size] && *count < limit; ++*count)
		size += utf8_decode(text + size, &character);
	return size;
}

size_t report_text(const struct text_report *report, const char *text, size_t width)
{
	AUTO_FREE char *safe = text_safe(text, NULL);
	size_t count, size = measure(safe, width, &count);
	const char *ending = safe[size] ? "..." : "";

	if (*ending)
		size = measure(safe, saturating_sub(width, strlen(ending)), &count);
	fprintf(report->out, "%.*s%s", (int)size, safe, ending);
	return count + strlen(ending);
}

void report_function(const struct text_report *report, function_id function)
{
	AUTO_FREE char *text =
		function_text(&report->selection->paths->functions.items[function], report->width * 3 / 5);

	fputs(text, report->out);
}

// The paths that are likely to be shown, which a shortened one must not read like.
static size_t find_other_paths(const struct text_report *report, path_id others[COMPARED_PATHS_MAX])
{
	size_t count = 0, rows[ROW_CLASS_COUNT] = {0};

	vector_for_each (row, &report->overview->rows.all) {
		// Threads wait for a CPU in the same places as for everything else.
		if (wait_kind_is_imposed(row->wait_kind) ||
		    rows[row->class]++ >= COMPARED_PATHS_MAX / COMPARED_BRANCHES / ROW_CLASS_COUNT)
			continue;
		for (size_t i = 0; i < MIN(row->branch_count, COMPARED_BRANCHES); i++)
			if (!i || report->limit ||
			    (row->class == ROW_WAIT && row->branches[i].weight >= row->tally.weight / 10))
				others[count++] = row->branches[i].collapsed;
	}
	return count;
}

void report_path(const struct text_report *report, const char *lead, string_id name, const char *remark,
		 path_id collapsed)
{
	size_t used = ROW_INDENT + strlen(lead);

	fprintf(report->out, "%*s%s%s", ROW_INDENT, "", report->colour.dim, lead);
	if (name && report->overview->thread_groups.thread_count > 1) {
		used += report_text(report, catalog_text(report->catalog, name), COMM_WIDTH);
		used += (size_t)fprintf(report->out, "%s: ", remark);
	}

	path_id others[COMPARED_PATHS_MAX];
	size_t other_count = find_other_paths(report, others);
	AUTO_FREE char *text = collapsed_path_text(report->selection->paths, collapsed,
						   saturating_sub(report->width, used), others, other_count);
	fprintf(report->out, "%s%s\n", text, report->colour.reset);
}

void report_paragraph(const struct text_report *report, const char *indent, const char *text)
{
	size_t start = 0, length = strlen(text);

	for (size_t room = report->width; length - start > room; room = report->width - strlen(indent)) {
		size_t end = start + room;

		while (end > start && text[end] != ' ')
			end--;
		if (end == start)
			break;
		fprintf(report->out, "%.*s\n%s", (int)(end - start), text + start, indent);
		start = end + 1;
	}
	fputs(text + start, report->out);
	fputc('\n', report->out);
}
