// Recognises the frame that the kernel puts on an alternate signal stack.
#pragma once

#include "model/event.h"

struct signal_frame {
	uint64_t stack_top;      // Of the alternate stack.
	uint64_t interrupted_sp; // On the thread's usual stack.
};

// Whether `sp` lies on an alternate stack, judging by a copy of the bytes from there up.
bool signal_frame_find(const struct stack_piece *piece, uint64_t sp, struct signal_frame *frame);
