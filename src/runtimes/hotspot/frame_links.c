// Finds where a walk by frame pointers has skipped compiled methods.
//
// Without -XX:+PreserveFramePointer, compiled code saves FP beside its return address but does not point FP
// there. Where FP still leads to an interpreted frame, a walk passes over the compiled ones without noticing.
#include "runtimes/hotspot/frame_links.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"

#define OPPOSITE_FLAG "-XX:-PreserveFramePointer"

enum {
	WORD = sizeof(uint64_t),
	LINK_BYTES = 2 * WORD,
	// Below its link, the interpreter keeps eight words or more of its own.
	INTERPRETED_FRAME_BYTES_MIN = LINK_BYTES + 8 * WORD,
	COMMAND_BYTES_MAX = 4 << 20, // Twice the kernel's default limit on arguments.
};

// Whether JIT code saved this same FP below the link that the walk took, as each skipped frame has.
// What old frames left on the stack can look the same.
static bool holds_unlinked_frame(const struct jit_walk *walk, uint32_t index)
{
	uint64_t start, end, value;

	if (!walk->linked_frame(walk->context, index, &start, &end))
		return false;
	uint64_t fp = end - LINK_BYTES;

	for (uint64_t slot = start; slot + WORD < fp && walk->read_word(walk->context, slot, &value);
	     slot += WORD)
		if (value == fp && walk->returns_to_jit(walk->context, slot + WORD))
			return true;
	return false;
}

// A linked frame that is too small for the interpreter is a compiled method's, which proves the flag. Stubs
// always link their small frames too, but they call no JIT code that calls on.
static bool shows_linked_method(const struct jit_walk *walk)
{
	uint64_t start, end;

	for (uint32_t i = 2; i + 1 < walk->count; i++)
		if (walk->linked_frame(walk->context, i, &start, &end) &&
		    end - start < INTERPRETED_FRAME_BYTES_MIN &&
		    walk->linked_frame(walk->context, i - 1, &start, &end))
			return true;
	return false;
}

static bool has_flag(const char *command, size_t size)
{
	return memmem(command, size, FRAME_POINTER_FLAG, strlen(FRAME_POINTER_FLAG)) &&
	       !memmem(command, size, OPPOSITE_FLAG, strlen(OPPOSITE_FLAG));
}

static bool was_given_flag(const struct jit_walk *walk)
{
	if (walk->command)
		return has_flag(walk->command, strlen(walk->command));
	size_t size = 0;
	AUTO_FREE char *path = format_string("/proc/%d/cmdline", walk->pid);
	AUTO_FREE char *words = file_read_path(path, COMMAND_BYTES_MAX, &size, NULL);

	return words && has_flag(words, size);
}

uint32_t hotspot_count_sure_frames(const struct jit_walk *walk, enum frame_links *links)
{
	if (*links != FRAME_LINKS_KEPT && walk->is_complete && shows_linked_method(walk))
		*links = FRAME_LINKS_KEPT;
	for (uint32_t i = 0; *links != FRAME_LINKS_KEPT && i + 1 < walk->count; i++) {
		if (!holds_unlinked_frame(walk, i))
			continue;
		if (*links == FRAME_LINKS_UNKNOWN)
			*links = was_given_flag(walk) ? FRAME_LINKS_KEPT : FRAME_LINKS_DOUBTED;
		if (*links == FRAME_LINKS_DOUBTED)
			return i + 1;
	}
	return walk->count;
}
