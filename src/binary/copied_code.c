// Compares a process's memory with the binary that was mapped there, or around there.
#include "binary/copied_code.h"

#include <unistd.h>

#include "base/number.h"
#include "binary/process_files.h"

enum {
	COMPARED_BYTES = 4096, // The smallest page.
	// Breakpoints and patched calls change a few bytes of a page. Other code differs in nearly all.
	DIFFERING_SHARE_DIVISOR = 16,
};

static uint64_t page_bytes(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t page_start(uint64_t address)
{
	return address & -page_bytes();
}

static bool find_code(struct binary *binary, uint64_t bias, uint64_t address, struct mapping *code)
{
	size_t count;
	const struct segment *segments = binary_segments(binary, &count);

	for (const struct segment *segment = segments; segment < segments + count; segment++) {
		*code = (struct mapping){
			.start = page_start(bias + segment->address),
			.end = roundup(bias + segment->address + segment->file_size, page_bytes()),
			.file_offset = page_start(segment->file_offset),
			.binary = binary};
		if (segment->type == PT_LOAD && (segment->flags & PF_X) && code->start <= address &&
		    address < code->end)
			return true;
	}
	return false;
}

bool copied_code_locate(struct binary *binary, const struct mapping_report *neighbour, uint64_t address,
			struct mapping *original)
{
	size_t count;
	const struct segment *segments = binary_segments(binary, &count);
	uint64_t offset = neighbour->file_offset - binary_archive_offset(binary);

	// Segments can share a page of the file, so the neighbour may be any of several.
	for (const struct segment *segment = segments; segment < segments + count; segment++)
		if (segment->type == PT_LOAD && !(segment->flags & PF_X) == neighbour->is_data &&
		    page_start(segment->file_offset) <= offset &&
		    offset < segment->file_offset + segment->file_size &&
		    find_code(binary, neighbour->start - offset + segment->file_offset - segment->address,
			      address, original))
			return true;
	return false;
}

// Compares the page in the middle, as the ends may be padding.
static bool compare_bytes(const struct mapping *copy, int32_t tid, bool *is_same)
{
	uint64_t address =
		(copy->start + (copy->end - copy->start - 1) / 2) / COMPARED_BYTES * COMPARED_BYTES;
	uint8_t in_memory[COMPARED_BYTES];
	size_t size, differing = 0, not_zero = 0;

	if (!tid || !binary_load(copy->binary))
		return false;
	const uint8_t *in_file = binary_bytes(copy->binary, mapping_file_offset(copy, address), &size);

	size = MIN(size, sizeof(in_memory));
	if (!in_file || !live_read_memory(tid, address, in_memory, size))
		return false;
	for (size_t i = 0; i < size; i++) {
		not_zero += in_file[i] != 0;
		differing += in_file[i] != in_memory[i];
	}
	*is_same = differing < not_zero / DIFFERING_SHARE_DIVISOR;
	return true;
}

bool copied_code_find(const struct mapping *original, const struct mapping *mapping, int32_t tid,
		      bool is_in_use, struct mapping *copy)
{
	bool is_same;

	*copy = *mapping;
	copy->start = MAX(original->start, mapping->start);
	copy->end = MIN(original->end, mapping->end);
	copy->file_offset = mapping_file_offset(original, copy->start);
	copy->binary = original->binary;
	if (compare_bytes(copy, tid, &is_same))
		return is_same;
	// A packer such as UPX also maps code over its own, but more than it had.
	return is_in_use && copy->start == mapping->start && copy->end == mapping->end;
}
