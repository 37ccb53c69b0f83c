// The HTML page: the viewer from web/, with named parts of data inside it.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/json.h"
#include "store/column_table.h"

void page_begin(FILE *out);
// Parts are compressed and in base 64, so no name from a profile ever appears in the markup.
// Leaves the table without rows.
bool page_add_table(FILE *out, const char *name, struct table_builder *table, struct error *err);
// Adds the part that the viewer starts from, with the members that `describe` writes, and the viewer.
bool page_end(FILE *out, void (*describe)(struct json *json, const void *context), const void *context,
	      struct error *err);
