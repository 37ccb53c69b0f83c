// The report for programs.
#pragma once

#include "analysis/summary/call_tree.h"
#include "analysis/summary/overview.h"
#include "analysis/summary/services.h"
#include "analysis/summary/source_lines.h"

// What an option asks for. Each may be NULL.
struct report_extras {
	const tree_rows *tree;
	const line_times *lines;
	const set_totals *groups;
};

// `limit` bounds the lists of functions, waits, locks and calls.
void report_write_json(FILE *out, struct overview *overview, size_t limit, struct report_extras extras);
