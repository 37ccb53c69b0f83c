// One function's time by source line.
#pragma once

#include "analysis/selection/selection.h"

struct line_time {
	string_id file;
	uint32_t line;        // 0 where unknown.
	uint64_t weight;      // With what the line called. A recursive call counts for the innermost.
	uint64_t self_weight; // With no user function under it.
};

typedef VECTOR(struct line_time) line_times; // By file, then line.

// A C++ function's parameters may be left out of `name`. Fails if no selected stack has the function.
bool lines_of_function(const struct selection *selection, const char *name, line_times *lines,
		       struct error *err);
