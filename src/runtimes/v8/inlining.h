// Names the functions that were inlined at an address of optimized code.
#pragma once

#include "runtimes/v8/code.h"

struct v8_inlined {
	const struct v8_name *name; // The innermost function, or NULL.
	bool is_undescribed; // V8 does not say, so this is the outermost. No call that runs JavaScript is
			     // like that.
};

// `outer` is the name of `code->shared`.
struct v8_inlined v8_name_inlined(struct v8_functions *functions, struct v8_heap *heap,
				  const struct v8_code *code, const struct v8_name *outer, uint64_t ip,
				  bool is_caller);
