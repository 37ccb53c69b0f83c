// Any text parses or is refused; and in one that parses, setting a key changes that key alone.
#include <assert.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = memcpy(allocate(size + 1, 1), bytes, size);
	struct config before, after;
	struct error err;
	bool valid = config_parse(text, size, &before, &err);
	const char *value = size % 2 ? "77" : "";
	AUTO_FREE char *edited = config_edit(text, CONFIG_FREQUENCY, value, &err);

	if (!valid)
		return 0;
	assert(config_parse(edited, strlen(edited), &after, &err));
	for (enum config_key key = 0; key < CONFIG_KEY_COUNT; key++)
		assert(strcmp(after.text[key], key == CONFIG_FREQUENCY ? value : before.text[key]) == 0);
	return 0;
}
