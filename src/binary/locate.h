// The places where a binary's file may lie.
#pragma once

#include "binary/binary.h"

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

// In hexadecimal.
struct build_id_text locate_format_build_id(const struct build_id *build_id);
// Opens a regular file under the home's symfs or inside its root, or returns -1.
int locate_at_home(struct binary_home home, const char *path, struct error *err);
// Loads the binary from what perf's build-ID cache holds under `name`: "elf", "vdso" or "debug".
bool locate_in_perf_cache(struct binary *binary, const char *name);
// Opens that cache's copy of /proc/kallsyms for the kernel's build, or returns -1.
int locate_cached_kallsyms(const struct binary *kernel);
