// What the code says about a walk's frames, and about who called whom.
#pragma once

#include "unwind/walker.h"

// Where a frame's IP is in its binary.
struct site {
	struct binary *binary; // NULL in JIT code or a missing binary.
	uint64_t address;
};

struct site site_of(const struct walk_frame *frame);
// The ELF addresses that the frame's table entry covers.
bool site_function(const struct walk_frame *frame, struct address_range *function);
// Whether that entry is for a part split off a function, such as `main.cold`.
bool site_is_in_fragment(const struct walk_frame *frame);
// The function that a caller's call names; no binary where the call is indirect or unknown.
struct site site_called_by(const struct walk_frame *caller);
// The same as a runtime address, or 0.
uint64_t site_called_address(const struct walk_frame *caller);
// Whether the caller's call names the frame's function.
bool site_calls_function(const struct walk_frame *caller, const struct walk_frame *frame);
// Whether the caller's call leads to the frame's function, tail calls included.
enum reach site_call_reaches(const struct walk_frame *caller, const struct walk_frame *frame);

static inline bool site_may_have_called(const struct walk_frame *caller, const struct walk_frame *frame)
{
	return site_call_reaches(caller, frame) != REACH_NEVER;
}
