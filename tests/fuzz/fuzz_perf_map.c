// Any text is a perf map, each of whose pieces can be found and has a name.
#include <assert.h>

#include "runtimes/runtime.h"
#include "symbols/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(jit_code) struct jit_code code = {0};
	struct cursor in = cursor_over(bytes, size);
	struct jit_name storage;

	perf_map_parse(&code, &in, 0, false);
	perf_map_parse(&code, &in, 1, true);
	assert(!cursor_left(&in));
	vector_for_each (piece, &code.pieces) {
		assert(jit_code_find(&code, piece->start + piece->size - 1, 1) >= piece);
		assert(*runtimes_parse_jit_name(piece->name, &storage).function);
	}
	return 0;
}
