// Names the functions that were inlined at an address of optimized code.
#pragma once

#include "runtimes/v8/code.h"

// The innermost function at `ip`, or NULL. `outer` is the name of `code->shared`.
const struct v8_name *v8_name_inlined(struct v8_functions *functions, struct v8_heap *heap,
				      const struct v8_code *code, const struct v8_name *outer, uint64_t ip,
				      bool is_caller);
