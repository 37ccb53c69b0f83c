// Gives interpreters' frames and locks their place in the catalog. They are born with their names.
#pragma once

#include "model/profile.h"
#include "session/stack_merge.h"

// A zeroed one is ready for use. It holds no IDs of a catalog.
struct interpreted_frames {
	bool has_seen_interpreter;
	VECTOR(char *) notes;
	struct intern_table paths, short_paths;
	VECTOR(uint32_t) short_starts; // For each of `paths`, where its short form begins.
	struct merged_stack merged;
};

void interpreted_frames_free(struct interpreted_frames *frames);

// For each new mapping.
void interpreted_frames_observe(struct interpreted_frames *frames, const struct mapping *mapping);
// The process's interpreter. It costs nothing until some process has had one.
struct loaded_interpreter interpreted_frames_find(const struct interpreted_frames *frames,
						  const struct machine *machine, int32_t pid);

struct frame_origin {
	struct catalog *catalog;
	struct loaded_interpreter loaded;
	module_id module; // The interpreter's.
};

// A FRAME_JIT, named as `Cart.total (shop/cart.py)`. A NULL `frame` gives the garbage collector's.
frame_id interpreted_frames_intern(struct interpreted_frames *frames, const struct frame_origin *origin,
				   const struct interpreted_stack *stack,
				   const struct interpreted_frame *frame);
// The FRAME_DATA of the interpreter's global lock.
frame_id interpreted_frames_lock(const struct frame_origin *origin);

// Notes the versions that dwell cannot read.
void interpreted_frames_add_notes(const struct interpreted_frames *frames, struct catalog *catalog,
				  struct profile_info *info);
