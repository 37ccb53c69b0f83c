// Opens files under a root, a symfs or perf's build-ID cache.
#include "binary/locate.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"

enum { MD5_BUILD_ID_BYTES = 16 };

struct build_id_text locate_format_build_id(const struct build_id *build_id)
{
	struct build_id_text hex = {""};

	for (size_t i = 0; i < build_id->size && i < BUILD_ID_MAX; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", build_id->bytes[i]);
	return hex;
}

int locate_at_home(struct binary_home home, const char *path, struct error *err)
{
	if (!home.symfs)
		return file_open_regular(home.root_fd, path, err);
	AUTO_FREE char *inside = format_string("%s%s%s", home.symfs, *path == '/' ? "" : "/", path);

	return file_open_regular(AT_FDCWD, inside, err);
}

static bool load_path(struct binary *binary, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, NULL);

	return fd >= 0 && binary_load_file(binary, fd, NULL);
}

static bool load_cached(struct binary *binary, const char *cache, const struct build_id *build_id,
			const char *name)
{
	struct build_id_text hex = locate_format_build_id(build_id);
	AUTO_FREE char *entry = format_string("%s/.build-id/%.2s/%s", cache, hex.text, hex.text + 2);
	AUTO_FREE char *path = format_string("%s/%s", entry, name);

	// Before Linux 4.8 the entry was the file itself.
	return load_path(binary, path) || (strcmp(name, "debug") != 0 && load_path(binary, entry));
}

static bool load_from_cache(struct binary *binary, const char *cache, const char *name)
{
	struct build_id id = *binary_build_id(binary);

	if (load_cached(binary, cache, &id, name))
		return true;
	// An old perf.data pads a shorter ID with zeros.
	if (id.size <= MD5_BUILD_ID_BYTES || id.bytes[BUILD_ID_MAX - 1])
		return false;
	id.size = MD5_BUILD_ID_BYTES;
	return load_cached(binary, cache, &id, name);
}

bool locate_in_perf_cache(struct binary *binary, const char *name)
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	const char *parents[] = {binary_home(binary).symfs, getenv("HOME")};

	if (!binary_build_id(binary)->size)
		return false;
	if (chosen && load_from_cache(binary, chosen, name))
		return true;
	for (size_t i = 0; i < 2; i++) {
		AUTO_FREE char *cache = parents[i] ? format_string("%s/.debug", parents[i]) : NULL;

		if (cache && load_from_cache(binary, cache, name))
			return true;
	}
	return false;
}
