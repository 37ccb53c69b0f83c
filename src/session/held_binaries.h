// A session holds a binary until its frames have names. A run of very many programs cannot wait for the end
// of the segment, so their frames are named early, and the binaries released.
#pragma once

#include "model/options.h"
#include "session/segment.h"

struct held_binaries {
	struct resolver *resolver;
	struct symbolizer *symbolizer;
	struct catalog *catalog;
	struct profile_info *info;
};

bool held_binaries_are_many(struct held_binaries held);
// A segment without time, that has the frames which are still to be named.
struct profile_segment held_binaries_copy_unnamed(struct held_binaries held);
// Takes that segment's names and notes, and releases the binaries that have gained no frames since.
void held_binaries_take_names(struct held_binaries held, const struct profile *named);
// Names and releases on this thread, without downloads.
void held_binaries_name_now(struct held_binaries held, const struct read_options *read);
