// For a JVM whose memory is not read, as in a perf.data: tells where a walk by frame pointers can be trusted.
#pragma once

#include "runtimes/runtime.h"

#define FRAME_POINTER_FLAG "-XX:+PreserveFramePointer"

// As `count_sure_frames` of a runtime.
uint32_t hotspot_count_sure_frames(const struct jit_walk *walk, enum frame_links *links);
