// Any bytes are Go's table or are refused, and every name found lies inside them.
#include <assert.h>

#include "runtimes/go/pclntab.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct go_table table;
	struct locations found;
	struct go_frame frame;

	if (!go_table_parse(&table, cursor_over(bytes, size)))
		return 0;
	table.function_data = cursor_over(bytes, size);
	for (uint64_t offset = 0; offset < 64; offset += 7) {
		go_table_frame(&table, table.text_address + offset, &frame);
		go_table_find(&table, table.text_address + offset, &found);
		for (const struct location *item = found.items; item < found.items + found.count; item++)
			assert(!item->function ||
			       item->function + strlen(item->function) < (const char *)bytes + size);
	}
	return 0;
}
