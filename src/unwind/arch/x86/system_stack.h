// Leads a walk from Go's system stack back to a goroutine's stack that has moved, on x86-64.
#pragma once

#include "unwind/walk_state.h"

// For the last frame, if it is one that switches stacks. False unless a call to it is found.
bool x86_moved_stack_caller(struct walker *walker, struct rules *rules);
