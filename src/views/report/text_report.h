// The text report: its parts, and the ways of writing that they share.
#pragma once

#include "analysis/summary/call_tree.h"
#include "analysis/summary/overview.h"
#include "analysis/summary/services.h"
#include "analysis/summary/source_lines.h"
#include "base/text.h"
#include "views/collapsed_path_text.h"
#include "views/terminal.h"

enum {
	ROW_INDENT = 18 // The width of report_row() and report_amount().
};

struct text_report {
	FILE *out;
	struct palette colour;
	size_t width;
	bool is_terminal;
	size_t limit; // Rows in each list; 0 for each list's own default, which also leaves out small rows.
	struct overview *overview;
	const struct selection *selection;
	const struct catalog *catalog;
};

struct text_report text_report_open(FILE *out, struct overview *overview, size_t limit);

// "1.25 s" for time, otherwise "1,234".
struct short_text report_weight(const struct text_report *report, uint64_t weight);

void report_heading(const struct text_report *report, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
// The columns that most rows begin with: a share of `whole`, and the weight.
void report_row(const struct text_report *report, uint64_t weight, uint64_t whole);
// The same without a share.
void report_amount(const struct text_report *report, struct short_text amount);
// Writes untrusted text, cut to `width` characters, and returns how many it wrote.
size_t report_text(const struct text_report *report, const char *text, size_t width);
void report_function(const struct text_report *report, function_id function);
// A line under a row: `lead`, a thread's name with `remark` if there are several threads, and a path
// shortened to fit.
void report_path(const struct text_report *report, const char *lead, string_id name, const char *remark,
		 path_id collapsed);
// Writes safe text as lines that fit, all but the first indented.
void report_paragraph(const struct text_report *report, const char *indent, const char *text);

// Nothing for an empty selection.
void print_verdict(const struct text_report *report, const char *prefix);
void print_title(const struct text_report *report);
void print_thread_groups(const struct text_report *report);
void print_process_sets(const struct text_report *report, const set_totals *sets, enum grouping grouping);
void print_steps(const struct text_report *report);
void print_profile_rows(const struct text_report *report);
// The parked tasks that are idle, or the others.
void print_task_waits(const struct text_report *report, bool idle);
void print_targets(const struct text_report *report);
void print_causes(const struct text_report *report);
void print_locks(const struct text_report *report);
void print_syscalls(const struct text_report *report);
// All of the above but the title, then how far to trust them.
void print_overview(const struct text_report *report);
// "1.25 s, 3 threads in 2 processes"
void print_extent(const struct text_report *report);
// A line on the share of whole stacks, and on losses.
void print_trust(const struct text_report *report);
void print_notes(const struct text_report *report);
void print_tree(const struct text_report *report, const tree_rows *rows, bool top_down);
void print_lines(const struct text_report *report, const char *function, const line_times *lines);
