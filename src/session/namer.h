// Names a catalog's frames, each once: from binaries and their debug data, the kernel, and JIT runtimes.
#pragma once

#include "base/progress.h"
#include "model/event.h"
#include "model/options.h"
#include "model/profile.h"

struct binary;

struct namer_options {
	struct read_options read;
	bool live; // Kernel addresses are those of the running kernel, and JIT maps are still growing.
	struct progress progress;
};

// `catalog` and `info`, which receives notes for the user, must outlive the namer. This reads nothing yet.
struct namer *namer_new(const struct namer_options *options, struct catalog *catalog,
                        struct profile_info *info);
void namer_free(struct namer *namer);
DEFINE_AUTO(namer)

// Starts reading the kernel's symbols in the background, where kernel frames are sure to come.
void namer_expect_kernel(struct namer *namer);

// The module's user and data frames are named from `binary`, which must last until the last is named.
// NULL says that the file that ran could not be had. Repeats are ignored.
void namer_bind_binary(struct namer *namer, module_id module, struct binary *binary);

// A process that runs code outside any file.
struct jit_process {
	int32_t pid;         // As dwell sees it.
	int32_t inner_pid;   // As it sees itself.
	int root_fd;         // Its root directory, which the namer duplicates; -1 for dwell's own.
	const char *runtime; // Its name or its program's path, to tell which flag it lacks. May be NULL.
};

// The module stands for the process's JIT code. Repeats are ignored.
void namer_bind_jit(struct namer *namer, module_id module, const struct jit_process *process);
// The process mapped a file named `jit-PID.dump`, at this path inside its root.
void namer_add_jitdump(struct namer *namer, module_id module, const char *path);
// The frame for whatever code was at the address at that time. Cheap enough for every sample.
frame_id namer_jit_frame(struct namer *namer, module_id module, uint64_t address, uint64_t time_ns);

// An EVENT_MAP with `kernel` set: where a perf.data's kernel or one of its modules lay.
void namer_map_kernel(struct namer *namer, const char *path, const struct map_event *map);
// The frame for a kernel address.
frame_id namer_kernel_frame(struct namer *namer, uint64_t address);

// These do nothing for a frame that has been looked up.
void namer_name_frame(struct namer *namer, frame_id frame);
void namer_name_stack(struct namer *namer, stack_id stack);
// Names every frame that is left, and notes what had no names and why.
void namer_name_all(struct namer *namer);

// Names what a killed recorder left: binaries by path and build ID, the kernel only in the same boot.
void namer_recover(const struct namer_options *options, struct catalog *catalog, struct profile_info *info);
