// The report for programs.
#pragma once

#include "analysis/summary/call_tree.h"
#include "analysis/summary/overview.h"
#include "analysis/summary/source_lines.h"

// `limit` bounds the lists of functions, waits, locks and calls. `tree` and `lines` may be NULL.
void report_write_json(FILE *out, struct overview *overview, size_t limit, const tree_rows *tree,
		       const line_times *lines);
