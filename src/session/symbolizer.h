// Names a catalog's frames, each once: from binaries and their debug data, the kernel, and JIT runtimes.
#pragma once

#include "base/progress.h"
#include "model/catalog_remap.h"
#include "model/options.h"

struct debuginfod;
struct profile_segment;
struct resolver;

// Further binaries and runtimes are left out of a segment's notes.
enum { MODULE_NOTES_MAX = 5 };

struct symbolizer_options {
	struct read_options read;
	bool live; // Kernel addresses are those of the running kernel, and JIT maps are still growing.
	struct progress progress;
};

// Becomes the resolver's JIT clock, and reads nothing yet. `info` receives notes for the user.
// `resolver`, `catalog` and `info` must outlive the symbolizer.
struct symbolizer *symbolizer_new(const struct symbolizer_options *options, struct resolver *resolver,
				  struct catalog *catalog, struct profile_info *info);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_AUTO(symbolizer)

// Starts reading the kernel's symbols in the background, where kernel frames are likely to come.
// For a perf.data, call it once the resolver has seen the kernel's mapping.
void symbolizer_expect_kernel(struct symbolizer *symbolizer);
// Names kernel frames from a copy of /proc/kallsyms that was saved with a perf.data. Takes over the text.
void symbolizer_use_kallsyms(struct symbolizer *symbolizer, char *text);

// These do nothing for a frame that has been looked up.
void symbolizer_name_frame(struct symbolizer *symbolizer, frame_id frame);
void symbolizer_name_stack(struct symbolizer *symbolizer, stack_id stack);
// Names every frame that is left, and notes what had no names and why.
void symbolizer_name_all(struct symbolizer *symbolizer);

// At the end of a segment: names the kernel's frames and JIT code's. That needs only tables that are in use
// while recording, and no binary.
void symbolizer_end_segment(struct symbolizer *symbolizer, bool more_will_come);
// Follows resolver_carry_over().
void symbolizer_carry_over(struct symbolizer *symbolizer, const struct catalog_remap *remap);
// Comes before resolver_release_binary().
void symbolizer_leave_module(struct symbolizer *symbolizer, module_id module);
// Names the rest of a segment's frames, on any thread, and frees its binaries. `servers` may be NULL.
void symbolizer_name_segment(const struct symbolizer_options *options, struct profile_segment *segment,
			     struct debuginfod *servers);

// Names what a killed recorder left: binaries by path and build ID, the kernel only in the same boot.
void symbolizer_recover(const struct symbolizer_options *options, struct catalog *catalog,
			struct profile_info *info);
