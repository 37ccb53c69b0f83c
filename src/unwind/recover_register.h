// Finishes a walk whose last frame has rules, but not the register that they start from.
#pragma once

#include "unwind/walk_state.h"

// Tests a guess: walks on from the last frame, as if it had these registers, to the end.
typedef enum walk_end (*trial_walk)(struct walker *walker, const struct registers *registers);

// Runs a trial. It fails, as WALK_NO_RULE, if a call after the first `count` frames cannot lead to the frame
// below it.
enum walk_end finish_trial(struct walker *walker, uint32_t count, const struct registers *registers,
			   trial_walk walk_on);
// Cuts the walk back to `count` frames, and gives the reason.
enum walk_end give_up(struct walker *walker, uint32_t count);

// For a linked frame whose FP is unknown: finds the link that leads on to the root, and finishes the walk.
enum walk_end recover_frame_pointer(struct walker *walker, const struct registers *registers,
				    trial_walk walk_on);
// For a frame whose CFA is in an unknown register, or below a copy that begins at SP: finds a call that leads
// to this function and on to the root, and finishes the walk.
enum walk_end recover_cfa(struct walker *walker, const struct registers *registers, trial_walk walk_on);
