// gzip through zlib.
#include "export/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum { LEVEL = 4, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

bool gzip_compress(const void *bytes, size_t size, byte_vector *out, struct error *err)
{
	z_stream stream = {.next_in = bytes, .avail_in = size};

	if (size > INT32_MAX)
		return fail(err, "the export would pass 2 GiB; choose a part with --time, --pid or --state");
	if (deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		return fail(err, "no memory to compress the export");
	stream.avail_out = deflateBound(&stream, size);
	vector_reserve(out, out->count + stream.avail_out);
	stream.next_out = out->items + out->count;
	int result = deflate(&stream, Z_FINISH);
	out->count += stream.total_out;
	deflateEnd(&stream);
	return result == Z_STREAM_END || fail(err, "compressing the export: zlib error %d", result);
}
