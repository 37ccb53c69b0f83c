// Steps over one of V8's frames, and names it.
#pragma once

#include "runtimes/v8/reader.h"

void v8_step(struct v8_reader *reader, const struct jit_frame *frame, struct jit_step *step);
