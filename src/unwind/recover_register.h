// Finishes a walk whose last frame has rules, but not the register that they start from.
#pragma once

#include "unwind/walk_state.h"

// Tests a guess: walks on from the last frame, as if it had these registers, to the end.
typedef enum walk_end (*trial_walk)(struct walker *walker, struct registers registers);

// For a linked frame whose FP is unknown: finds the link that leads on to the root, and finishes the walk.
enum walk_end recover_frame_pointer(struct walker *walker, const struct registers *registers,
				    trial_walk walk_on);
// For a frame whose CFA is in an unknown register, or below a copy that begins at SP: finds a call that leads
// to this function and on to the root, and finishes the walk.
enum walk_end recover_cfa(struct walker *walker, const struct registers *registers, trial_walk walk_on);
