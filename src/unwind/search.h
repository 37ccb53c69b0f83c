// Checked searches of the stack, for frames whose rules are missing or lack a register.
// Each starts at the walker's last frame, which has these registers.
#pragma once

#include "unwind/walk_state.h"

// For code without rules, or with wrong ones: rules that the code and the stack bear out.
bool search_caller_by_code(struct walker *walker, const struct registers *registers, struct rules *rules);
// For code without rules: whether FP is this frame's own, as nothing below it could be its return address.
bool search_finds_frame_linked(struct walker *walker, const struct registers *registers);
// For STEP_SYSTEM_STACK: rules that lead to the caller, on whichever stack it is.
bool search_system_stack_caller(struct walker *walker, const struct registers *registers,
                                struct rules *rules);
// For a linked frame whose FP is unknown: finds the link that leads on to the root, and finishes the walk.
enum walk_end search_frame_pointer(struct walker *walker, const struct registers *registers);
// For a frame whose CFA is in an unknown register, or below a copy that begins at SP: finds a call that leads
// to this function and on to the root, and finishes the walk.
enum walk_end search_cfa(struct walker *walker, const struct registers *registers);

// The runtime address that a caller's call names, or 0.
uint64_t search_called_function(const struct walk_frame *caller);
