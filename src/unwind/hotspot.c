// Reads the signs that HotSpot's frames leave on a stack.
#include "unwind/hotspot.h"

#include "unwind/walk_state.h"

enum {
	WORD = sizeof(uint64_t),
	LINK_BYTES = 2 * WORD,
	// Below its link, the interpreter keeps eight words or more of its own.
	INTERPRETED_FRAME_BYTES_MIN = LINK_BYTES + 8 * WORD,
};

// The frames that a chain adds to a walk have no SP.
static bool was_walked_by_link(const struct walker *walker, const struct walk_frame *frame)
{
	return frame->step == &walker->jit_step && frame[1].sp > frame->sp;
}

static bool runs_hotspot(struct address_space space)
{
	for (const struct mapping *mapping = space.mappings; mapping < space.mappings + space.count;
	     mapping++)
		if (mapping->binary && strcmp(basename(binary_path(mapping->binary)), "libjvm.so") == 0)
			return true;
	return false;
}

// Whether JIT code saved this same FP below the link that the walk took, as each skipped frame has.
static bool holds_unlinked_frame(struct walker *walker, const struct walk_frame *frame)
{
	uint64_t fp = frame[1].sp - LINK_BYTES, value;
	struct walk_frame caller;

	for (uint64_t slot = frame->sp;
	     slot + WORD < fp && stack_copy_read(&walker->copy, slot, WORD, &value); slot += WORD)
		if (value == fp && walk_read_caller(walker, slot + WORD, WORD, &caller) &&
		    !caller.mapping->binary)
			return true;
	return false;
}

uint32_t hotspot_count_sure_frames(struct walker *walker)
{
	for (uint32_t i = 0; i + 1 < walker->count; i++)
		if (was_walked_by_link(walker, &walker->frames[i]) &&
		    holds_unlinked_frame(walker, &walker->frames[i]))
			return runs_hotspot(walker->space) ? i + 1 : walker->count;
	return walker->count;
}

// Stubs always link their small frames, but they call no JIT code that calls on.
bool hotspot_shows_linked_method(const struct walker *walker)
{
	for (const struct walk_frame *frame = walker->frames + 2; frame + 1 < walker->frames + walker->count;
	     frame++)
		if (was_walked_by_link(walker, frame - 1) && was_walked_by_link(walker, frame) &&
		    frame[1].sp - frame->sp < INTERPRETED_FRAME_BYTES_MIN)
			return true;
	return false;
}
