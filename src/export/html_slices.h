// A selection's slices as a table of the page.
#pragma once

#include "export/html_awaited.h"

// How exact the table's times are. Its weights always are.
struct slice_table {
	size_t count;
	uint64_t unit_ns;   // Times are rounded down to this.
	uint64_t merged_ns; // Alike slices within stretches of this length were merged; or 0.
};

// Adds the rows, and leaves the table for the caller to end. `judgements` are those of judge_slices().
// Slices are merged if there are more than `wanted`.
struct slice_table html_add_slices(struct html_writer *writer, struct awaited_table *awaited,
				   const struct selection *selection, const uint8_t *judgements,
				   size_t wanted);

// Adds the table of the exact waits that lie within sampled slices. With it the page can cut such a slice to
// a range as interval_index_share() does, even where filters have left those waits out.
// `selection` is of the wall view. Without one, the table is empty.
bool html_add_holes(struct html_writer *writer, const struct selection *selection, struct error *err);
