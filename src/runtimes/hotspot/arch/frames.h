// Names one of HotSpot's frames, and finds its caller.
#pragma once

#include "runtimes/hotspot/sites.h"

// As `step` of a JIT reader.
void frames_step(struct jvm_code *code, const struct jit_frame *frame, struct jit_step *step);
