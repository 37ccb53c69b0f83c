// In many kernels `__vdso_clock_gettime` only jumps to a function without a symbol, which gets its name here.
#include "symbols/vdso.h"

#include "base/text.h"
#include "symbols/arch/stubs.h"

// The usual header of `.eh_frame_hdr`: a count, then sorted pairs of 32-bit offsets from the section.
#define USUAL_ENCODINGS 0x3b031b01

// From the unwind index, which lists every function: 0 unless one starts at the address.
static uint64_t function_size(struct binary *binary, uint64_t address)
{
	struct section index = binary_section(binary, ".eh_frame_hdr");
	struct cursor in = cursor_over(index.bytes, index.size);

	if (cursor_u32(&in) != USUAL_ENCODINGS || !cursor_u64(&in))
		return 0;
	while (cursor_left(&in)) {
		uint64_t start = index.address + (int32_t)cursor_u32(&in);
		struct section entry =
			binary_bytes_at_address(binary, index.address + (int32_t)cursor_u32(&in));
		struct cursor fields = cursor_over(entry.bytes, entry.size);

		cursor_take(&fields, 3 * sizeof(uint32_t)); // Its length, its common entry and its start.
		if (start == address)
			return cursor_u32(&fields);
	}
	return 0;
}

static void name_jump_target(struct symbol_table *table, struct binary *binary, struct indexed_range range)
{
	struct section code = binary_bytes_at_address(binary, range.start);
	struct stub stub = stub_decode(cursor_over(code.bytes, code.size), range.start, false);

	if (stub.kind == STUB_JUMP)
		symbol_table_add(table, stub.value, function_size(binary, stub.value),
				 table->symbols.items[range.value].name, RANK_LABEL);
}

void vdso_refine_symbols(struct symbol_table *table, struct binary *binary)
{
	if (!starts_with(binary_path(binary), "[vdso"))
		return;
	for (size_t i = 0, count = table->index.ranges.count; i < count; i++) {
		struct indexed_range range = table->index.ranges.items[i];
		struct table_symbol *symbol = &table->symbols.items[range.value];

		// The weak alias `clock_gettime` could not be told from its caller in the C library.
		if (symbol->rank == RANK_WEAK)
			symbol->rank = RANK_LABEL;
		else
			name_jump_target(table, binary, range);
	}
}
