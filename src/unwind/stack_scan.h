// Checked searches of the stack, for frames whose rules are missing or wrong.
// Each starts at the walker's last frame, which has these registers.
#pragma once

#include "unwind/walk_state.h"

// For code without rules, or with wrong ones: rules that the code and the stack bear out.
bool search_caller_by_code(struct walker *walker, const struct registers *registers, struct rules *rules);
// For code without rules: whether FP is this frame's own, as nothing below it could be its return address.
bool search_finds_frame_linked(struct walker *walker, const struct registers *registers);
// For CACHED_RULE_SYSTEM_STACK: rules that lead to the caller, on whichever stack it is.
bool search_system_stack_caller(struct walker *walker, const struct registers *registers,
				struct rules *rules);
// For CACHED_RULE_LANDING: rules that lead to the caller that threw, and not to the handler.
bool search_thrower(struct walker *walker, const struct registers *registers, struct rules *rules);
