// Reaches a running process's files through /proc.
#pragma once

#include "base/vector.h"
#include "binary/machine.h"

// Other roots than ours, each opened once. A zeroed set is empty.
struct roots {
	VECTOR(struct root) open;
};

void roots_free(struct roots *roots);
// The process's root, AT_FDCWD if it is ours, or `fallback_fd` if it is gone or cannot be held.
int live_root(struct roots *roots, int32_t tid, int fallback_fd);
// The process's PID in its own namespace, or `fallback` if it is gone.
int32_t live_inner_pid(int32_t pid, int32_t fallback);
// Loads the file that the thread mapped, or marks the binary missing.
bool live_load_file(struct binary *binary, int32_t tid, const struct mapping_report *report);
// False unless all the bytes could be read.
bool live_read_memory(int32_t tid, uint64_t address, void *bytes, size_t size);
// Loads the vDSO that the thread mapped.
bool live_read_vdso(struct binary *binary, int32_t tid, const struct mapping_report *report);
// Loads our own vDSO.
bool live_own_vdso(struct binary *binary);
