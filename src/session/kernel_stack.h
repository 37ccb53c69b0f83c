// What the kernel frames of a stack say about how it was taken.
#pragma once

#include "model/catalog.h"
#include "session/symbolizer.h"

// The stack without the innermost frames that only belong to taking it: BPF programs and tracepoints.
stack_id kernel_stack_trim(struct catalog *catalog, struct symbolizer *symbolizer, stack_id stack);

// The stack with only the innermost `depth` of its kernel frames.
stack_id kernel_stack_limit(struct catalog *catalog, stack_id stack, uint32_t depth);

// Who made the wake-up with this stack. For an interrupt, `*stack` becomes the interrupt's own frames,
// without those of the thread that it happened to interrupt.
enum waker_kind kernel_stack_waker(struct catalog *catalog, struct symbolizer *symbolizer, stack_id *stack);
