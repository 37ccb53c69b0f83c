// In many kernels `__vdso_clock_gettime` only jumps to a function without a symbol, which gets its name here.
#include "symbols/vdso.h"

#include "base/text.h"
#include "binary/function_size.h"
#include "symbols/arch/stubs.h"

static void name_jump_target(struct symbol_table *table, struct binary *binary, struct indexed_range range)
{
	struct section code = binary_bytes_at_address(binary, range.start);
	struct stub stub =
		stub_decode(cursor_over(code.bytes, code.size), range.start, binary_architecture(binary));

	if (stub.kind == STUB_JUMP)
		symbol_table_add(table, stub.value, binary_function_size(binary, stub.value),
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
