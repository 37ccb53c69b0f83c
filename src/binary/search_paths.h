// Where a binary's file is looked for.
#pragma once

#include "binary/binary.h"

// Opens a regular file under the home's symfs or inside its root, or returns -1.
int locate_at_home(struct binary_home home, const char *path, struct error *err);

// Tries a path that may not exist, and returns whether the search is over.
struct cache_user {
	bool (*use)(void *context, const char *path);
	void *context;
};

// Offers each path where perf's build-ID cache or the symfs may hold the build. `name` is the kind of file,
// as that cache calls it: "elf", "vdso" or "debug".
bool locate_by_build_id(struct binary_home home, const struct build_id *build_id, const char *name,
			struct cache_user user);
// Opens that cache's copy of /proc/kallsyms for the kernel's build, or returns -1.
int locate_cached_kallsyms(struct binary_home home, const struct build_id *build_id);
