// Searches backwards from mapped code for the ELF header that it belongs to. That suits any kind of archive.
#include "binary/archive_member.h"

#include <elf.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "base/number.h"

enum {
	PAGE_BYTES = 4096, // A member can only be mapped if it starts on a page.
	// Linkers may put read-only data before code. This leaves room for that of a web browser or of LLVM.
	SEARCHED_BYTES_MAX = 256 << 20,
	// From the zip format's "local file header", which a name and an extra field of 64 KiB at most
	// follow.
	ZIP_SIGNATURE = 0x04034b50,
	ZIP_NAME_SIZE_OFFSET = 26,
	ZIP_HEADER_BYTES_MAX = 30 + 2 * UINT16_MAX,
};

static uint64_t read_word(struct cursor *in, bool is_32_bit, size_t offset_32, size_t offset_64)
{
	cursor_seek(in, is_32_bit ? offset_32 : offset_64);
	return is_32_bit ? cursor_u32(in) : cursor_u64(in);
}

#define READ_WORD(in, is_32_bit, type, field)                                                                \
	read_word(in, is_32_bit, offsetof(Elf32_##type, field), offsetof(Elf64_##type, field))

// How far the segments reach of an ELF file that starts at the offset; 0 if none starts there.
static uint64_t elf_extent(int fd, uint64_t offset)
{
	uint8_t page[PAGE_BYTES];
	ssize_t size = pread(fd, page, sizeof(page), (off_t)offset);

	if (size < EI_NIDENT || memcmp(page, ELFMAG, SELFMAG) != 0)
		return 0;
	struct cursor in = cursor_over(page, (size_t)size);
	bool is_32_bit = page[EI_CLASS] == ELFCLASS32;
	uint64_t table = READ_WORD(&in, is_32_bit, Ehdr, e_phoff), extent = 0;

	cursor_seek(&in, is_32_bit ? offsetof(Elf32_Ehdr, e_phentsize) : offsetof(Elf64_Ehdr, e_phentsize));
	uint16_t entry_bytes = cursor_u16(&in), count = cursor_u16(&in);

	cursor_seek(&in, table);
	for (; count && !in.failed; count--) {
		struct cursor entry = cursor_slice(&in, entry_bytes);
		uint64_t start = READ_WORD(&entry, is_32_bit, Phdr, p_offset);
		uint64_t end = start + READ_WORD(&entry, is_32_bit, Phdr, p_filesz);

		extent = MAX(extent, end);
	}
	// patchelf can move the table out of the first page.
	return in.failed ? UINT64_MAX : extent;
}

// The name in the zip header that ends at the member, or NULL.
static char *name_in_zip(int fd, uint64_t member_offset)
{
	size_t size = MIN(member_offset, ZIP_HEADER_BYTES_MAX);
	AUTO_FREE uint8_t *bytes = allocate(size, 1);

	if (pread(fd, bytes, size, (off_t)(member_offset - size)) != (ssize_t)size)
		return NULL;
	for (size_t start = size; start--;) {
		struct cursor in = cursor_over(bytes + start, size - start);

		if (cursor_u32(&in) != ZIP_SIGNATURE)
			continue;
		cursor_seek(&in, ZIP_NAME_SIZE_OFFSET);
		uint16_t name_size = cursor_u16(&in), extra_size = cursor_u16(&in);
		const char *name = cursor_take(&in, name_size);

		if (name && name_size && cursor_left(&in) == extra_size)
			return format_string("%.*s", name_size, name);
	}
	return NULL;
}

struct archive_member archive_find_member(int fd, uint64_t code_offset)
{
	if (!code_offset || code_offset < elf_extent(fd, 0))
		return (struct archive_member){0};
	for (uint64_t offset = code_offset / PAGE_BYTES * PAGE_BYTES;
	     offset && code_offset - offset <= SEARCHED_BYTES_MAX; offset -= PAGE_BYTES)
		if (code_offset - offset < elf_extent(fd, offset))
			return (struct archive_member){
				offset, name_in_zip(fd, offset) ?: format_string("elf@0x%" PRIx64, offset)};
	return (struct archive_member){0};
}
