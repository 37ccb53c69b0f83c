// One build of an ELF file, held in memory without a descriptor.
#pragma once

#include <libelf.h>

#include "base/architecture.h"
#include "base/build_id.h"
#include "base/cleanup.h"
#include "base/error.h"

// No section is inflated past this.
#define INFLATED_SECTION_MAX (UINT64_C(4) << 30)

struct binary;

struct section {
	const uint8_t *bytes; // NULL where there is no such section, or the file lacks its contents.
	size_t size;
	uint64_t address;
};

struct segment {
	uint32_t type, flags; // PT_ and PF_ values.
	uint64_t file_offset, file_size, address, memory_size;
};

// Where a binary's file, and files that belong with it, are looked for. Both must outlive the binary.
struct binary_home {
	int root_fd;         // The root of the process that ran it, or AT_FDCWD.
	struct symfs *symfs; // A folder that stands in for the root, or NULL.
};

// Names a file without opening it. `build_id` may be NULL or empty, and is otherwise demanded of the file.
struct binary *binary_new(const char *path, const struct build_id *build_id, struct binary_home home);
// Another binary over the same contents, with its own caches, for another thread to use and free.
struct binary *binary_share(struct binary *binary);
void binary_free(struct binary *binary);
DEFINE_AUTO(binary)

// Takes the contents from an open file, which the caller still closes. Another file may be tried on failure.
bool binary_load_file(struct binary *binary, int fd, struct error *err);
// The same from a copy of these bytes.
bool binary_load_bytes(struct binary *binary, const void *bytes, size_t size, struct error *err);
// The same from perf's build-ID cache or the symfs. `name` is the kind of file: "elf", "vdso" or "debug".
bool binary_load_by_build_id(struct binary *binary, const char *name);
// Gives up on finding the contents.
void binary_set_missing(struct binary *binary, const char *reason);
// Whether there are contents to read. The first call looks for them at home and in perf's build-ID cache.
// False from the moment that the file is found cut short or rewritten. Ask before each batch of reading.
bool binary_load(struct binary *binary);
// Why binary_load() is false.
const char *binary_missing_reason(const struct binary *binary);
// binary_new() and binary_load() in one, without the cache.
struct binary *binary_open(const char *path, const struct build_id *build_id, struct binary_home home,
			   struct error *err);

// The file may be an archive. Call this before loading, and the binary is the ELF file that holds that
// offset. Its path is then like "app.apk!/lib/libwork.so".
void binary_expect_code_at(struct binary *binary, uint64_t file_offset);
// Whether the loaded binary's segments reach over that offset of the file, or archive.
bool binary_spans_file_offset(const struct binary *binary, uint64_t file_offset);
// Where it starts in its archive, or 0. All file offsets below count from there.
uint64_t binary_archive_offset(const struct binary *binary);

const char *binary_path(const struct binary *binary);
// The file's once loaded, and until then the one demanded. Never NULL.
const struct build_id *binary_build_id(const struct binary *binary);
struct binary_home binary_home(const struct binary *binary);

// The rest finds nothing in a binary that is not loaded. What it returns lasts as long as the binary.
// If the file is cut short meanwhile, its bytes read as zeros.
Elf *binary_elf(struct binary *binary);
enum architecture binary_architecture(const struct binary *binary);
uint64_t binary_entry_address(const struct binary *binary);
const struct segment *binary_segments(const struct binary *binary, size_t *count);
// Inflated, if compressed with zlib or zstd. ".debug_x" also finds ".zdebug_x".
struct section binary_section(struct binary *binary, const char *name);
// The file's bytes from `file_offset` to its end, or NULL.
const uint8_t *binary_bytes(const struct binary *binary, uint64_t file_offset, size_t *size);
// The loaded bytes from an ELF address to the end of their segment.
struct section binary_bytes_at_address(const struct binary *binary, uint64_t address);
bool binary_offset_to_address(const struct binary *binary, uint64_t file_offset, uint64_t *address);
bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *file_offset);

// Moves the contents into memory of our own, which rewriting the file cannot reach. Pointers stay valid.
// Leaves a file of more than `most_bytes` as it is. Returns the bytes taken.
size_t binary_detach(struct binary *binary, size_t most_bytes);
// Whether it is detached, and its inode may have other contents by now: rewritten, or reused for a new file.
// `was_at_path` says that the inode was seen there lately. If it is gone, nothing shows which file it was.
bool binary_copy_is_outdated(const struct binary *binary, bool was_at_path);
// Gives back the pages read so far. They are read again when needed.
void binary_rest(struct binary *binary);

// What other modules know of a binary. `release` runs before the contents go.
struct binary_slot {
	void *state;
	void (*release)(void *state);
};

enum binary_user {
	BINARY_SLOT_MACHINE,
	BINARY_SLOT_RESOLVER,
	BINARY_SLOT_UNWIND,
	BINARY_SLOT_DEBUG_FILE,
	BINARY_SLOT_INTERPRETER,
	BINARY_SLOT_TASKS,
	BINARY_SLOT_COUNT
};

struct binary_slot *binary_slot(struct binary *binary, enum binary_user user);
