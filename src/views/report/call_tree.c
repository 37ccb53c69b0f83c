// The report's call trees and source lines.
#include "base/number.h"
#include "views/report/text_report.h"

enum { INDENT_MAX = 60 };

void print_tree(const struct text_report *report, const tree_rows *rows, bool top_down)
{
	bool has_states = report->selection->counter == WALL_TIME;
	AUTO_FREE int *indents = allocate(rows->count + 1, sizeof(*indents)); // By depth.

	report_heading(report, "%6s %9s  %s%s%s", "share", "total", has_states ? "running  " : "",
		       top_down ? "     self  " : "",
		       top_down ? "Functions, and what they called" : "Functions, and their callers");
	vector_for_each (row, rows) {
		const struct function *function = &report->selection->paths->functions.items[row->function];
		// A chain without forks stays in one column, so that deep stacks fit.
		int indent =
			row->depth ? MIN(indents[row->depth - 1] + (row->only_child ? 0 : 2), INDENT_MAX) : 0;

		indents[row->depth] = indent;
		report_row(report, row->weight, report->selection->total.weight);
		if (has_states)
			fprintf(report->out, "%7s  ", format_share(row->running_weight, row->weight).text);
		if (top_down)
			fprintf(report->out, "%9s  ",
				row->self_weight ? report_weight(report, row->self_weight).text : "");
		fprintf(report->out, "%*s%s%s", indent, "", row->depth && row->only_child ? "  " : "- ",
			function->kind == FUNCTION_KERNEL ? report->colour.dim : "");
		report_function(report, row->function);
		fprintf(report->out, "%s%s\n", function_mark(function), report->colour.reset);
	}
}

void print_lines(const struct text_report *report, const char *function, const line_times *lines)
{
	AUTO_FREE char *name = text_safe(function, NULL);
	uint64_t whole = 0;
	bool has_lines = false;

	vector_for_each (line, lines)
		whole += line->weight;
	report_heading(report, "%6s %9s  %9s  Lines of %s, with %s of the whole", "share", "total", "self",
		       name, format_share(whole, report->selection->total.weight).text);
	vector_for_each (line, lines) {
		report_row(report, line->weight, whole);
		fprintf(report->out, "%9s  ",
			line->self_weight ? report_weight(report, line->self_weight).text : "");
		if (line->line) {
			text_write_safe(report->out, catalog_text(report->catalog, line->file), NULL);
			fprintf(report->out, ":%u\n", line->line);
		} else {
			fputs("(no line is known)\n", report->out);
		}
		has_lines |= line->line != 0;
	}
	if (!has_lines)
		fputs("\nFor lines, build with -g, install the debug package or set DEBUGINFOD_URLS, and "
		      "record again.\n",
		      report->out);
}
