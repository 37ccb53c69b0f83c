// Without -XX:+PreserveFramePointer, HotSpot's compiled code saves FP beside its return address but does not
// point FP there. Where FP still leads to an interpreted frame, a walk passes over the compiled ones
// unawares.
#pragma once

#include "unwind/walker.h"

// These look at the walker's last walk.
// How many frames, from the leaf, surely have none missing between them. All, unless the process runs
// HotSpot. With the flag, none is ever missing, though what old frames left on the stack can make it look so.
uint32_t hotspot_count_sure_frames(struct walker *walker);
// Whether one of the frames is a compiled method's and is linked, which proves the flag.
bool hotspot_shows_linked_method(const struct walker *walker);
