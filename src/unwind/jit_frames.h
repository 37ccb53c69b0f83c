// Unwinds the frames that a process's JIT reader holds.
#pragma once

#include "unwind/walk_state.h"

// For the walk's last frame, whose registers these are. Gives it its ID, and then adds its caller, or gives
// it its native rule, as the result says. `end` is set for a cut.
enum jit_step_kind jit_frames_step(struct walker *walker, struct registers *registers, enum walk_end *end);
// For an entry of a ready-made chain. Gives it its native rule, and the ID that its address alone tells.
void jit_frames_name_entry(struct walker *walker, struct walk_frame *frame);
