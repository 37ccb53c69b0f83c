// Opens files under a root, a symfs or perf's build-ID cache.
#include "binary/search_paths.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"
#include "binary/symfs.h"

enum { MD5_BUILD_ID_BYTES = 16 };

int locate_at_home(struct binary_home home, const char *path, struct error *err)
{
	if (!home.symfs)
		return file_open_regular(home.root_fd, path, err);
	AUTO_FREE char *inside =
		format_string("%s%s%s", symfs_folder(home.symfs), *path == '/' ? "" : "/", path);

	return file_open_regular(AT_FDCWD, inside, err);
}

// Tries what one cache may hold under `name`, until the user accepts a path.
static bool search_entry(const char *cache, const struct build_id *build_id, const char *name,
			 struct cache_user user)
{
	struct build_id_text hex = build_id_text(build_id);
	AUTO_FREE char *entry = format_string("%s/.build-id/%.2s/%s", cache, hex.text, hex.text + 2);
	AUTO_FREE char *path = format_string("%s/%s", entry, name);

	// Before Linux 4.8 the entry was the file itself.
	return user.use(user.context, path) || (strcmp(name, "debug") != 0 && user.use(user.context, entry));
}

static bool search_cache(const char *cache, struct build_id id, const char *name, struct cache_user user)
{
	if (search_entry(cache, &id, name, user))
		return true;
	// An old perf.data pads a shorter ID with zeros.
	if (id.size <= MD5_BUILD_ID_BYTES || id.bytes[BUILD_ID_MAX - 1])
		return false;
	id.size = MD5_BUILD_ID_BYTES;
	return search_entry(cache, &id, name, user);
}

static bool search_caches(struct binary_home home, const struct build_id *build_id, const char *name,
			  struct cache_user user)
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	const char *parents[] = {home.symfs ? symfs_folder(home.symfs) : NULL, getenv("HOME")};
	struct build_id id = *build_id;

	if (!id.size)
		return false;
	if (chosen && search_cache(chosen, id, name, user))
		return true;
	for (size_t i = 0; i < 2; i++) {
		AUTO_FREE char *cache = parents[i] ? format_string("%s/.debug", parents[i]) : NULL;

		if (cache && search_cache(cache, id, name, user))
			return true;
	}
	return false;
}

// A stripped binary and its debug file have one build ID, and each lacks the other's sections.
bool locate_by_build_id(struct binary_home home, const struct build_id *build_id, const char *name,
			struct cache_user user)
{
	const char *section = strcmp(name, "debug") == 0 ? ".debug_info" : ".text";

	return search_caches(home, build_id, name, user) ||
	       (home.symfs && build_id->size &&
		symfs_search(home.symfs, build_id, section, user.use, user.context));
}

static bool open_path(void *fd, const char *path)
{
	return (*(int *)fd = file_open_regular(AT_FDCWD, path, NULL)) >= 0;
}

int locate_cached_kallsyms(struct binary_home home, const struct build_id *build_id)
{
	int fd = -1;

	search_caches(home, build_id, "kallsyms", (struct cache_user){open_path, &fd});
	return fd;
}
