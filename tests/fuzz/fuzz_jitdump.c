// Any bytes are a jitdump or are refused, with the same result whether they come at once or in two parts.
#include <assert.h>

#include "symbols/jitdump.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(jit_code) struct jit_code whole = {0};
	AUTO(jit_code) struct jit_code parts = {0};
	struct jitdump first = {0}, second = {0};
	struct cursor all = cursor_over(bytes, size), growing = cursor_over(bytes, size / 2);
	bool valid = jitdump_parse(&first, &whole, &all, NULL);
	bool began = jitdump_parse(&second, &parts, &growing, NULL);

	growing.size = size;
	bool ended = began && jitdump_parse(&second, &parts, &growing, NULL);
	assert(valid == ended && whole.pieces.count == parts.pieces.count);
	return 0;
}
