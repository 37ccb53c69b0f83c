// Decides which stacks --focus and --ignore allow.
#pragma once

#include "analysis/selection/query.h"

// NULL if the query has neither. Both arguments must outlive the result.
struct stack_filter *stack_filter_new(const struct query *query, const struct catalog *catalog);
void stack_filter_free(struct stack_filter *filter);

// Whether some frame matches a --focus, if there is one, and none matches an --ignore. A frame matches if the
// expression is found in the name of one of its functions, or is the whole name of its source file or binary.
// A NULL filter allows everything.
bool stack_filter_allows(struct stack_filter *filter, stack_id stack);
