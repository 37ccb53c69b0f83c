// The names of each family's members.
#pragma once

#include <stddef.h>

#include "model/frame_family.h"

// The table comes in parts: the rows that all programs share, then each runtime's. Past them, `rows` is NULL.
struct family_rows frame_table_part(size_t index);

#define frame_table_for_each(row)                                                                            \
	for (struct {                                                                                        \
		     size_t index;                                                                           \
		     struct family_rows part;                                                                \
	     } at_ = {0};                                                                                    \
	     (at_.part = frame_table_part(at_.index++)).rows;)                                               \
		for (const struct family_names *row = at_.part.rows; row < at_.part.rows + at_.part.count;   \
		     row++)
