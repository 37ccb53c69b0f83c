// A compiled method's scopes: which methods, inlined into one another, its code stands for.
#pragma once

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/methods.h"

// Whether the compiler described this very address, as it does for safepoints and for calls to Java methods.
bool scopes_describe(const struct blob *blob, const struct jvm *jvm, uint64_t address);
// The frame's ID, or 0 if its methods are gone. With `is_exact` it has the first scopes at or after the
// address. Otherwise it has only the outer methods on which those agree with the ones before it.
uint64_t scopes_frame_id(const struct blob *blob, const struct jvm *jvm, struct methods *methods,
			 uint64_t address, bool is_exact, uint64_t time_ns);
