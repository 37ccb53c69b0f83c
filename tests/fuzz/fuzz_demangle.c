// Any symbol gives a name of bounded length.
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *symbol = memcpy(allocate(size + 1, 1), bytes, size);
	struct readable_name name;

	assert(strnlen(demangle(symbol, &name), NAME_BYTES_MAX) < NAME_BYTES_MAX);
	return 0;
}
