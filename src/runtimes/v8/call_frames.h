// Lists the functions that are active at a call in Maglev's code, which has no source positions to tell.
#pragma once

#include "runtimes/v8/code.h"

// `offset` is that of the return address. Gives their SharedFunctionInfos, outermost first, and returns how
// many. V8 describes every call that may run JavaScript; for any other, there are none.
size_t v8_functions_at_call(struct v8_heap *heap, const struct v8_code *code, uint64_t offset,
			    v8_object functions[INLINE_DEPTH_MAX]);
