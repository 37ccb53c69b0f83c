// Finds the file that holds a binary's debug data.
#pragma once

#include "binary/binary.h"

// By build ID, then by `.gnu_debuglink`; at the binary's home, then on this machine. The result is loaded and
// belongs to `binary`, or is NULL. Looks only once. By build ID it works for a missing binary too.
struct binary *binary_debug_file(struct binary *binary);

// The file under /usr/lib/debug/.build-id or in perf's cache with this ID, which the caller frees, or NULL.
struct binary *debug_file_by_build_id(const struct build_id *build_id, struct binary_home home);
