// Reads a recording into a finished profile in which every ID, index and enumeration is valid.
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "model/profile.h"

#define STORE_MAGIC "DWELLREC"

enum {
	STORE_MAGIC_SIZE = 8,
	STORE_STACK_DEPTH_MAX = 1 << 16, // Frames in a stack.
	STORE_INLINE_DEPTH_MAX = 1024,   // Symbols of a frame.
};

// `fd` may be a pipe, and the caller has already read the magic from it.
// A cut or damaged file gives what came before, with a note and `info.finished` false.
// No thread is its own ancestor, and no interval ends before it starts.
// Samples are thinned to about `samples_max`, unless that is 0: see sample_thinning.h.
struct profile *store_read(int fd, size_t samples_max, struct progress progress, struct error *err);
