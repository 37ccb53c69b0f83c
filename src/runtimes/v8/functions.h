// Names JavaScript functions from their SharedFunctionInfo, which all closures and tiers of one have in
// common.
#pragma once

#include "base/arena.h"
#include "base/id_map.h"
#include "binary/source_location.h"
#include "runtimes/v8/heap.h"

// Several times what TypeScript's compiler needs. Past it, the reader forgets everything before the next
// walk. Within one walk, no more scripts are read past twice as much.
enum { V8_KEPT_BYTES_MAX = 32 << 20 };

// What a frame is called. There is one for each text, so equal names are equal pointers.
struct v8_name {
	uint64_t id;                  // A hash of the rest, and not 0.
	struct location location;     // The line is where the function begins.
	const struct v8_name *caller; // What it is inlined into, or NULL.
};

// A zeroed one is empty. Names last until it is freed.
struct v8_functions {
	struct arena arena;
	size_t held_bytes;
	struct id_map names;     // By ID.
	struct id_map by_shared; // By a hash of a SharedFunctionInfo's address, script and number.
	struct id_map scripts;
};

void v8_functions_free(struct v8_functions *functions);
const struct v8_name *v8_intern_name(struct v8_functions *functions, struct location location,
				     const struct v8_name *caller);
// NULL unless it is the SharedFunctionInfo of a compiled function with a script.
const struct v8_name *v8_name_function(struct v8_functions *functions, struct v8_heap *heap,
				       v8_object shared);

// Each of these gives 0 where the object is not of the kind, or has none.
v8_object v8_shared_of_closure(struct v8_heap *heap, v8_object closure);
v8_object v8_shared_of_feedback(struct v8_heap *heap, v8_object feedback);
v8_object v8_bytecode_of_shared(struct v8_heap *heap, v8_object shared);
// Whether V8 itself implements the function, as it does `Array.prototype.map`.
bool v8_is_builtin(struct v8_heap *heap, v8_object shared);
