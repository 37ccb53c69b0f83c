// Unwind rules from the stack depths that a language runtime keeps, even in stripped binaries.
#pragma once

#include "runtimes/runtime.h"
#include "unwind/rule_cache.h"

// Either fills in `rules` and returns CACHED_RULE_GENERAL, or returns a kind that has none. `address` is the
// frame's IP. With CACHED_RULE_SYSTEM_STACK, it sets the CFA's offset if a frame of that size was left
// behind.
enum cached_rule_kind managed_frame_rules(const struct binary *binary, const struct managed_frame *frame,
					  uint64_t address, bool is_caller, struct rules *rules);
