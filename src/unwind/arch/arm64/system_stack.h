// Leads a walk from Go's system stack back to the goroutine's, on arm64.
#pragma once

#include "unwind/walk_state.h"

// As search_system_stack_caller().
bool arm64_system_stack_caller(struct walker *walker, struct rules *rules);
