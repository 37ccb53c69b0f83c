// Any text parses as kallsyms, and each function in it holds its first address.
#include <assert.h>

#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(kallsyms) struct kallsyms symbols = {0};

	kallsyms_parse(&symbols, memcpy(allocate(size + 1, 1), bytes, size));
	range_index_prepare(&symbols.table.index);
	vector_for_each (range, &symbols.table.index.ranges)
		assert(*symbol_table_find(&symbols.table, range->start, NULL));
	return 0;
}
