// Any text can be searched as kallsyms, and gives only names that it holds.
#include <assert.h>

#include "base/memory.h"
#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(kallsyms) struct kallsyms symbols = {0};

	char *text = memcpy(allocate(size + 1, 1), bytes, size);

	kallsyms_take_text(&symbols, text);
	for (const char *line = text; line && *line; line = strchr(line + 1, '\n')) {
		const char *name = kallsyms_find(&symbols, strtoull(line, NULL, 16));

		assert(!name || (*name && strstr(text, name)));
	}
	return 0;
}
