// Searches the linker's table of FDEs, or one of our own making.
#include "unwind/cfi_index.h"

#include <dwarf.h>

#include "base/number.h"

enum { HEADER_ENTRY_BYTES = 8 }; // A function's start and its FDE, as 32-bit offsets.

struct cfi_entry {
	uint64_t address, offset;
};

uint64_t cfi_index_use_header(struct cfi_index *index, struct section header)
{
	struct cfi_section section = {.contents = header, .architecture = index->section.architecture};
	struct cursor in = cursor_over(header.bytes, header.size);
	uint8_t version = cursor_u8(&in), address_encoding = cursor_u8(&in);
	uint8_t count_encoding = cursor_u8(&in), table_encoding = cursor_u8(&in);
	uint64_t address = cfi_read_pointer(&section, &in, address_encoding);

	if (in.failed || version != 1)
		return 0;
	uint64_t count = cfi_read_pointer(&section, &in, count_encoding);

	if (count && count <= cursor_left(&in) / HEADER_ENTRY_BYTES &&
	    table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		index->header =
			(struct section){in.bytes + in.position, count * HEADER_ENTRY_BYTES, header.address};
	return address;
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct cfi_entry *)a)->address, ((const struct cfi_entry *)b)->address);
}

static void build(struct cfi_index *index)
{
	struct cfi_function function;
	uint64_t offset = 0, next;

	index->is_built = true;
	do {
		// The linker leaves the FDEs of discarded functions at address 0.
		if (cfi_read_function(&index->section, offset, &function, &next) && function.range.start)
			vector_push(&index->entries, (struct cfi_entry){function.range.start, offset});
		offset = next;
	} while (offset);
	vector_sort(&index->entries, compare_entries);
}

static struct cfi_entry entry_at(const struct cfi_index *index, size_t position)
{
	if (!index->header.bytes)
		return index->entries.items[position];
	struct cursor in =
		cursor_over(index->header.bytes + position * HEADER_ENTRY_BYTES, HEADER_ENTRY_BYTES);
	uint64_t address = index->header.address + (uint64_t)(int32_t)cursor_u32(&in);
	uint64_t record_address = index->header.address + (uint64_t)(int32_t)cursor_u32(&in);

	return (struct cfi_entry){address, record_address - index->section.contents.address};
}

bool cfi_index_find(struct cfi_index *index, uint64_t address, struct cfi_function *function)
{
	if (!index->header.bytes && !index->is_built)
		build(index);
	size_t low = 0,
	       high = index->header.bytes ? index->header.size / HEADER_ENTRY_BYTES : index->entries.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entry_at(index, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && cfi_read_function(&index->section, entry_at(index, low - 1).offset, function, NULL) &&
	       function->range.start <= address && address < function->range.end;
}

void cfi_index_free(struct cfi_index *index)
{
	vector_free(&index->entries);
}
