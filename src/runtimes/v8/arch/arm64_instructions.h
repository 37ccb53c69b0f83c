// Follows V8's arm64 code, to learn whether it has a frame and where its return address is.
#pragma once

#include "runtimes/v8/heap.h"

enum { V8_ARM64_CLOSURE_REGISTER = 1 };

// What the code is found to do first. Every path through it agrees on whether there is a frame.
enum v8_exit_kind {
	V8_EXIT_UNCLEAR,
	V8_EXIT_REMOVES_FRAME,
	V8_EXIT_CALLS,         // It has not just saved the link register, so it should have a frame.
	V8_EXIT_RESTORES_LINK, // It has no frame, and has saved the link register around a call.
	// With these the return address is in the link register, unless the code runs in another's frame.
	V8_EXIT_MAKES_FRAME,
	V8_EXIT_JUMPS,
	V8_EXIT_RETURNS,
};

struct v8_exit {
	enum v8_exit_kind kind;
	bool knows_sp;
	int64_t rise;      // Of SP, up to and with the instruction that tells.
	int64_t link_slot; // From SP, for V8_EXIT_RESTORES_LINK.
};

struct v8_exit v8_arm64_find_exit(struct v8_heap *heap, uint64_t address, bool is_return_address);

// The frame of code that native code may call, which saves more registers. Offsets are from FP.
struct v8_native_frame {
	int64_t fp_slot, link_slot, end;
};

// False unless the code at `start` has made its frame by the time that it comes to `ip`.
bool v8_arm64_find_native_frame(struct v8_heap *heap, uint64_t start, uint64_t ip,
				struct v8_native_frame *frame);
bool v8_arm64_follows_call(struct v8_heap *heap, uint64_t address);
bool v8_arm64_is_return(struct v8_heap *heap, uint64_t address);
// The offset of the first instruction that sets FP, or `size`.
size_t v8_arm64_find_prologue(const uint8_t *code, size_t size);
