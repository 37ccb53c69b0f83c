// Names a catalog's frames, each once: from binaries and their debug data, the kernel, and JIT runtimes.
#pragma once

#include "base/progress.h"
#include "model/options.h"
#include "model/profile.h"

struct resolver;

struct namer_options {
	struct read_options read;
	bool live; // Kernel addresses are those of the running kernel, and JIT maps are still growing.
	struct progress progress;
};

// Becomes the resolver's JIT clock, and reads nothing yet. `info` receives notes for the user.
// `resolver`, `catalog` and `info` must outlive the namer.
struct namer *namer_new(const struct namer_options *options, struct resolver *resolver,
			struct catalog *catalog, struct profile_info *info);
void namer_free(struct namer *namer);
DEFINE_AUTO(namer)

// Starts reading the kernel's symbols in the background, where kernel frames are likely to come.
// For a perf.data, call it once the resolver has seen the kernel's mapping.
void namer_expect_kernel(struct namer *namer);
// Names kernel frames from a copy of /proc/kallsyms that was saved with a perf.data. Takes over the text.
void namer_use_kallsyms(struct namer *namer, char *text);

// These do nothing for a frame that has been looked up.
void namer_name_frame(struct namer *namer, frame_id frame);
void namer_name_stack(struct namer *namer, stack_id stack);
// Names every frame that is left, and notes what had no names and why. Afterwards it holds no frame's ID.
void namer_name_all(struct namer *namer, bool more_will_come);

// Names what a killed recorder left: binaries by path and build ID, the kernel only in the same boot.
void namer_recover(const struct namer_options *options, struct catalog *catalog, struct profile_info *info);
