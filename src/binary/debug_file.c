// Finds separate debug files, in the folders where GDB looks.
#include "binary/debug_file.h"

#include <fcntl.h>
#include <libdeflate.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/number.h"
#include "binary/search_paths.h"

#define DEBUG_FOLDER "/usr/lib/debug"

static const struct binary_home THIS_MACHINE = {.root_fd = AT_FDCWD};

static struct binary *open_here_or_at_home(const char *path, const struct build_id *build_id,
					   struct binary_home home)
{
	struct binary *file = binary_open(path, build_id, home, NULL);

	if (file || (home.root_fd == AT_FDCWD && !home.symfs))
		return file;
	return binary_open(path, build_id, THIS_MACHINE, NULL);
}

struct binary *debug_file_by_build_id(const struct build_id *build_id, struct binary_home home)
{
	if (!build_id->size)
		return NULL;
	struct build_id_text hex = build_id_text(build_id);
	AUTO_FREE char *path = format_string(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
	struct binary *file = open_here_or_at_home(path, build_id, home);

	if (file)
		return file;
	AUTO(binary) struct binary *cached = binary_new(path, build_id, home);

	return binary_load_by_build_id(cached, "debug") ? TAKE(cached) : NULL;
}

static bool has_checksum(const struct binary *file, uint32_t checksum)
{
	size_t size;
	const uint8_t *bytes = binary_bytes(file, 0, &size);

	return libdeflate_crc32(0, bytes, size) == checksum;
}

static struct binary *find_by_link(struct binary *binary)
{
	static const char *const folders[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
	struct section link = binary_section(binary, ".gnu_debuglink");
	struct cursor in = cursor_over(link.bytes, link.size);
	const char *name = cursor_string(&in), *path = binary_path(binary), *slash = strrchr(path, '/');
	const struct build_id *build_id = binary_build_id(binary);

	cursor_seek(&in, roundup(in.position, 4));
	uint32_t checksum = cursor_u32(&in);

	for (size_t i = 0; i < COUNT_OF(folders) && !in.failed && !strchr(name, '/'); i++) {
		AUTO_FREE char *candidate =
			format_string("%s%.*s%s%s", folders[i][0], slash ? (int)(slash - path + 1) : 0, path,
				      folders[i][1], name);

		if (strcmp(candidate, path) == 0)
			continue;
		AUTO(binary)
		struct binary *file = open_here_or_at_home(candidate, build_id, binary_home(binary));

		if (file && (build_id->size || has_checksum(file, checksum)))
			return TAKE(file);
	}
	return NULL;
}

static void release_debug_file(void *file)
{
	binary_free(file);
}

struct binary *binary_debug_file(struct binary *binary)
{
	struct binary_slot *slot = binary_slot(binary, BINARY_SLOT_DEBUG_FILE);

	if (!slot->release) {
		bool loaded = binary_load(binary);

		slot->release = release_debug_file;
		slot->state = debug_file_by_build_id(binary_build_id(binary), binary_home(binary));
		if (!slot->state && loaded)
			slot->state = find_by_link(binary);
	}
	return slot->state && binary_load(slot->state) ? slot->state : NULL;
}
