// A binary's life: named, loaded and verified, perhaps found changed, and freed.
#include "binary/binary.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/number.h"
#include "binary/archive_member.h"
#include "binary/elf_layout.h"
#include "binary/file_image.h"
#include "binary/search_paths.h"

// A JIT may map a file of its own at thousands of offsets, and each search for an ELF header reads back
// through the file. An archive's first mapping is nearly always of a member.
enum { MEMBER_SEARCHES_MAX = 8 };

struct binary {
	char *path;
	struct build_id build_id;
	struct binary_home home;
	char *missing_reason;
	uint64_t code_offset, archive_offset; // Both in the file at `path`.
	char *member_path;
	unsigned member_searches;

	struct image image;
	struct layout layout;
	// What the file was like when loaded, to notice it being rewritten in place.
	struct stat status;
	uint8_t first_bytes[sizeof(Elf32_Ehdr)];

	struct binary_slot slots[BINARY_SLOT_COUNT];
};

struct binary *binary_new(const char *path, const struct build_id *build_id, struct binary_home home)
{
	struct binary *binary = NEW(struct binary);

	binary->path = copy_string(path);
	binary->home = home;
	if (build_id)
		binary->build_id = *build_id;
	return binary;
}

static void unload(struct binary *binary)
{
	layout_free(&binary->layout);
	image_free(&binary->image);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	for (size_t i = 0; i < BINARY_SLOT_COUNT; i++)
		if (binary->slots[i].release)
			binary->slots[i].release(binary->slots[i].state);
	unload(binary);
	free(binary->missing_reason);
	free(binary->member_path);
	free(binary->path);
	free(binary);
}

static bool check_build_id(const struct binary *binary, struct error *err)
{
	const struct build_id *found = &binary->layout.build_id;

	if (!binary->build_id.size || build_id_equal(&binary->build_id, found))
		return true;
	return fail(err, "its build ID is %s, but %s ran", found->size ? build_id_text(found).text : "absent",
		    build_id_text(&binary->build_id).text);
}

static bool accept_image(struct binary *binary, struct error *err)
{
	if (!layout_read(&binary->layout, binary->image.bytes, binary->image.size, err) ||
	    !check_build_id(binary, err)) {
		unload(binary);
		return false;
	}
	binary->build_id = binary->layout.build_id;
	memcpy(binary->first_bytes, binary->image.bytes, sizeof(binary->first_bytes));
	free(TAKE(binary->missing_reason));
	return true;
}

bool binary_load_file(struct binary *binary, int fd, struct error *err)
{
	if (binary->image.bytes)
		return fail(err, "%s is loaded already", binary->path);
	if (fstat(fd, &binary->status) != 0)
		return fail_errno(err, "reading the file's size");
	if (!binary->status.st_size)
		return fail(err, "the file is empty");
	uint64_t code_offset = binary->member_searches < MEMBER_SEARCHES_MAX ? binary->code_offset : 0;
	struct archive_member member = archive_find_member(fd, code_offset);
	AUTO_FREE char *name = member.name;

	binary->member_searches += code_offset != 0;
	if (!image_map(&binary->image, fd, member.offset, (size_t)binary->status.st_size - member.offset,
		       err) ||
	    !accept_image(binary, err))
		return false;
	binary->archive_offset = member.offset;
	binary->member_path = name ? format_string("%s!/%s", binary->path, name) : NULL;
	return true;
}

void binary_expect_code_at(struct binary *binary, uint64_t file_offset)
{
	binary->code_offset = file_offset;
}

uint64_t binary_archive_offset(const struct binary *binary)
{
	return binary->archive_offset;
}

bool binary_spans_file_offset(const struct binary *binary, uint64_t file_offset)
{
	vector_for_each (segment, &binary->layout.segments)
		if (file_offset - binary->archive_offset < segment->file_offset + segment->file_size)
			return true;
	return false;
}

bool binary_load_bytes(struct binary *binary, const void *bytes, size_t size, struct error *err)
{
	if (binary->image.bytes)
		return fail(err, "%s is loaded already", binary->path);
	return image_copy(&binary->image, bytes, size, err) && accept_image(binary, err);
}

static bool load_path(void *binary, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, NULL);

	return fd >= 0 && binary_load_file(binary, fd, NULL);
}

bool binary_load_by_build_id(struct binary *binary, const char *name)
{
	return locate_by_build_id(binary->home, &binary->build_id, name,
				  (struct cache_user){load_path, binary});
}

struct binary *binary_share(struct binary *binary)
{
	struct binary *shared = binary_new(binary->path, &binary->build_id, binary->home);

	shared->archive_offset = binary->archive_offset;
	shared->member_path = binary->member_path ? copy_string(binary->member_path) : NULL;
	if (!binary_load(binary)) {
		binary_set_missing(shared, binary->missing_reason);
		return shared;
	}
	struct error err;

	shared->status = binary->status;
	shared->image = image_share(&binary->image);
	if (!accept_image(shared, &err))
		binary_set_missing(shared, err.message);
	return shared;
}

void binary_set_missing(struct binary *binary, const char *reason)
{
	free(binary->missing_reason);
	binary->missing_reason = copy_string(reason);
}

static bool load_from_home(struct binary *binary, struct error *err)
{
	AUTO_CLOSE int fd = locate_at_home(binary->home, binary->path, err);

	return fd >= 0 && binary_load_file(binary, fd, err);
}

// False unless the path still leads to the inode that was loaded.
static bool stat_same_inode(const struct binary *binary, struct stat *now)
{
	int root_fd = binary->home.root_fd;

	return fstatat(root_fd, binary->path + (root_fd != AT_FDCWD && *binary->path == '/'), now, 0) == 0 &&
	       now->st_dev == binary->status.st_dev && now->st_ino == binary->status.st_ino;
}

static bool times_differ(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec || a.tv_nsec != b.tv_nsec;
}

static bool contents_differ(const struct stat *now, const struct stat *then)
{
	return now->st_size != then->st_size || times_differ(now->st_mtim, then->st_mtim);
}

// Whether the loaded inode has been written to. A new file at the same path does no harm, as our mapping
// keeps the old one.
static bool file_was_modified(const struct binary *binary)
{
	struct stat now;

	return stat_same_inode(binary, &now) && contents_differ(&now, &binary->status);
}

static bool was_rewritten(const struct binary *binary)
{
	const struct layout *layout = &binary->layout;

	if (!binary->image.guard)
		return false;
	if (memcmp(binary->first_bytes, binary->image.bytes, sizeof(binary->first_bytes)) != 0 ||
	    image_was_cut(&binary->image))
		return true;
	if (!layout->build_id_in_file)
		return file_was_modified(binary);
	return memcmp(layout->build_id_in_file, layout->build_id.bytes, layout->build_id.size) != 0;
}

bool binary_load(struct binary *binary)
{
	struct error err;

	if (binary->missing_reason)
		return false;
	if (binary->image.bytes) {
		if (was_rewritten(binary))
			binary_set_missing(binary, "the file was overwritten in place");
	} else if (!load_from_home(binary, &err) && !binary_load_by_build_id(binary, "elf")) {
		binary_set_missing(binary, err.message);
	}
	return !binary->missing_reason;
}

const char *binary_missing_reason(const struct binary *binary)
{
	return binary->missing_reason ? binary->missing_reason : "";
}

struct binary *binary_open(const char *path, const struct build_id *build_id, struct binary_home home,
			   struct error *err)
{
	AUTO(binary) struct binary *binary = binary_new(path, build_id, home);

	return load_from_home(binary, err) ? TAKE(binary) : NULL;
}

const char *binary_path(const struct binary *binary)
{
	return binary->member_path ?: binary->path;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
	return &binary->build_id;
}

struct binary_home binary_home(const struct binary *binary)
{
	return binary->home;
}

Elf *binary_elf(struct binary *binary)
{
	return binary->missing_reason ? NULL : binary->layout.elf;
}

enum architecture binary_architecture(const struct binary *binary)
{
	return binary->layout.architecture;
}

uint64_t binary_entry_address(const struct binary *binary)
{
	return binary->layout.entry_address;
}

const struct segment *binary_segments(const struct binary *binary, size_t *count)
{
	*count = binary->layout.segments.count;
	return binary->layout.segments.items;
}

struct section binary_section(struct binary *binary, const char *name)
{
	return binary->missing_reason ? (struct section){0} : layout_section(&binary->layout, name);
}

const uint8_t *binary_bytes(const struct binary *binary, uint64_t file_offset, size_t *size)
{
	*size = binary->missing_reason ? 0 : saturating_sub(binary->image.size, file_offset);
	return *size ? binary->image.bytes + file_offset : NULL;
}

static const struct segment *segment_at_address(const struct binary *binary, uint64_t address)
{
	vector_for_each (segment, &binary->layout.segments)
		if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
			return segment;
	return NULL;
}

struct section binary_bytes_at_address(const struct binary *binary, uint64_t address)
{
	const struct segment *segment = segment_at_address(binary, address);
	struct section found = {.address = address};

	if (segment) {
		uint64_t skipped = address - segment->address;

		found.bytes = binary_bytes(binary, segment->file_offset + skipped, &found.size);
		found.size = MIN(found.size, segment->file_size - skipped);
	}
	return found;
}

bool binary_offset_to_address(const struct binary *binary, uint64_t file_offset, uint64_t *address)
{
	vector_for_each (segment, &binary->layout.segments) {
		if (segment->type != PT_LOAD || file_offset - segment->file_offset >= segment->file_size)
			continue;
		*address = file_offset - segment->file_offset + segment->address;
		return true;
	}
	return false;
}

bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *file_offset)
{
	const struct segment *segment = segment_at_address(binary, address);

	if (segment)
		*file_offset = address - segment->address + segment->file_offset;
	return segment;
}

size_t binary_detach(struct binary *binary, size_t most_bytes)
{
	if (!binary->image.guard || binary->image.size > most_bytes || !binary_load(binary))
		return 0;
	image_detach(&binary->image);
	return binary->image.size;
}

// `cp -p` can leave the time of modification as it was, but not that of the last change.
bool binary_copy_is_outdated(const struct binary *binary, bool was_at_path)
{
	struct stat now;

	if (!binary->image.bytes || binary->image.guard || !binary->status.st_ino)
		return false;
	if (!stat_same_inode(binary, &now))
		return was_at_path;
	return contents_differ(&now, &binary->status) || times_differ(now.st_ctim, binary->status.st_ctim);
}

void binary_rest(struct binary *binary)
{
	image_rest(&binary->image);
}

struct binary_slot *binary_slot(struct binary *binary, enum binary_user user)
{
	return &binary->slots[user];
}
