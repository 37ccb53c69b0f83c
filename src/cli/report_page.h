// The text report: its parts, and the ways of writing that they share.
#pragma once

#include "analysis/lines.h"
#include "analysis/overview.h"
#include "analysis/tree.h"
#include "base/text.h"
#include "cli/outline_text.h"
#include "cli/terminal.h"

enum {
	ROW_INDENT = 18 // The width of page_row() and page_amount().
};

struct page {
	FILE *out;
	struct palette colour;
	size_t width;
	size_t limit; // Rows in each list; 0 for each list's own default, which also leaves out small rows.
	struct overview *overview;
	const struct selection *selection;
	const struct catalog *catalog;
};

struct page page_open(FILE *out, struct overview *overview, size_t limit);

// "1.25 s" for time, otherwise "1,234".
struct short_text page_weight(const struct page *page, uint64_t weight);
// "71%", "4.2%" or "0"; never "100%" for less than all.
struct short_text format_share(uint64_t part, uint64_t whole);
// "s" unless the count is 1.
const char *plural(uint64_t count);

void page_heading(const struct page *page, const char *format, ...) __attribute__((format(printf, 2, 3)));
// The columns that most rows begin with: a share of `whole`, and the weight.
void page_row(const struct page *page, uint64_t weight, uint64_t whole);
// The same without a share.
void page_amount(const struct page *page, struct short_text amount);
// Writes untrusted text, cut to `width` characters, and returns how many it wrote.
size_t page_text(const struct page *page, const char *text, size_t width);
void page_function(const struct page *page, function_id function);
// A line under a row: `lead`, a thread's name with `remark` if there are several threads, and a path
// shortened to fit.
void page_path(const struct page *page, const char *lead, string_id name, const char *remark,
	       path_id outline);
// Writes safe text as lines that fit, all but the first indented.
void page_paragraph(const struct page *page, const char *indent, const char *text);

// The sentence that says where most of the time went. Nothing for an empty selection.
void print_verdict(const struct page *page, const char *prefix);
void print_title(const struct page *page);
void print_crews(const struct page *page);
void print_steps(const struct page *page);
void print_hotspots(const struct page *page);
void print_causes(const struct page *page);
void print_locks(const struct page *page);
void print_calls(const struct page *page);
// All of the above but the title, then how far to trust them.
void print_overview(const struct page *page);
// "1.25 s, 3 threads in 2 processes"
void print_extent(const struct page *page);
// A line on the share of whole stacks, and on losses.
void print_trust(const struct page *page);
void print_tree(const struct page *page, const tree_rows *rows, bool top_down);
void print_lines(const struct page *page, const char *function, const line_times *lines);
