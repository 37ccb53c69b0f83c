// Keeps a JIT reader for each live process whose runtime has one, and puts its frames in the catalog.
#pragma once

#include "model/profile.h"
#include "runtimes/jit_reader.h"

// A zeroed one is ready for use. It holds no IDs of a catalog.
struct jit_readers {
	struct id_map by_pid;
	VECTOR(int32_t) ending; // Those with a reader whose first thread has exited.
	VECTOR(char *) notes;
};

void jit_readers_free(struct jit_readers *readers);

// NULL unless the process has a reader that works. It lasts until the next call for that PID.
struct jit_reader *jit_readers_find(struct jit_readers *readers, struct machine *machine, int32_t pid);
// The binary that the reader of this process was opened on.
struct binary *jit_readers_binary(const struct jit_readers *readers, int32_t pid);
// Takes every event, to learn when a process has ended or runs another program.
void jit_readers_observe(struct jit_readers *readers, const struct event *event);
// A FRAME_JIT that is born with its names. `id` is from the reader's last walk.
frame_id jit_readers_intern(struct jit_reader *reader, struct jit_frame_id id, struct catalog *catalog,
			    module_id module);
// Notes the processes that could not be read.
void jit_readers_add_notes(const struct jit_readers *readers, struct catalog *catalog,
			   struct profile_info *info);
