// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the arm64 kernel saves on a thread's stack before it runs a signal's handler.
#pragma once

#ifndef __bpf__
#include <stdint.h>
#endif

// The start of the kernel's struct ucontext.
struct signal_context {
	uint64_t flags, link;
	uint64_t stack_start, stack_flags, stack_size; // Of the alternate stack.
	uint64_t signal_mask[17];                      // With padding.
	uint64_t fault_address;
	uint64_t x[31], sp, ip, processor_state, padding;
	uint64_t first_record; // The tag and size of the first of the records that hold further registers.
};

#define FLOATING_POINT_RECORD 0x21046508001ULL // FPSIMD_MAGIC, and 528 bytes.

// The kernel aligns the stack's top, puts a copy of x29 and x30 below it, and the context below that. Long
// vector registers make the context larger: SVE's longest take 8.6 KB.
enum {
	SIGNAL_CONTEXT_ALIGNMENT = 16,
	SIGNAL_FRAME_RECORD_BYTES = 16,
	SIGNAL_CONTEXT_BYTES_LEAST = 4560,
	SIGNAL_CONTEXT_BYTES_MOST = 12288,
};
