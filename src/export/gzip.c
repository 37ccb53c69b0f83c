// gzip through libdeflate.
#include "export/gzip.h"

#include <libdeflate.h>

enum {
	USUAL_LEVEL = 4,
	// Above this size the usual level takes seconds, and the fastest is used.
	LARGE_BYTES = 64 << 20,
	FASTEST_LEVEL = 1,
};

bool gzip_compress(const void *bytes, size_t size, byte_vector *out, struct error *err)
{
	// A protocol buffer may be no larger, nor may a browser's array.
	if (size > INT32_MAX)
		return fail(err, "the export would pass 2 GiB; choose a part with --time, --pid or --state");

	struct libdeflate_compressor *compressor =
		libdeflate_alloc_compressor(size > LARGE_BYTES ? FASTEST_LEVEL : USUAL_LEVEL);
	if (!compressor)
		return fail(err, "no memory to compress the export");

	size_t bound = libdeflate_gzip_compress_bound(compressor, size);
	vector_reserve(out, out->count + bound);
	out->count += libdeflate_gzip_compress(compressor, bytes ?: "", size, out->items + out->count, bound);
	libdeflate_free_compressor(compressor);
	return true;
}
