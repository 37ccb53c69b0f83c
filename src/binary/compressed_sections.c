// Inflates compressed ELF sections.
#include "binary/compressed_sections.h"

#include <endian.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/cursor.h"

enum {
	COMPRESSION_ZLIB = 1,
	COMPRESSION_ZSTD = 2,
	// Debug data shrinks about fivefold, and zlib can shrink nothing more than 1,032-fold. Refusing more
	// bounds the memory that a small file can ask for.
	RATIO_MAX = 1100,
};

// Uses libdeflate, as every recording inflates the C library's debug data and zlib takes nearly three times
// as long.
static bool inflate_zlib(const uint8_t *packed, size_t packed_size, uint8_t *bytes, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && libdeflate_zlib_decompress(inflater, packed, packed_size, bytes, size,
							       NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return is_whole;
}

static uint8_t *inflate_rest(struct cursor *in, uint32_t method, uint64_t wanted, size_t *size)
{
	size_t packed_size = cursor_left(in);
	const uint8_t *packed = cursor_take(in, packed_size);

	if (!packed || !wanted || wanted > INFLATED_SECTION_MAX || wanted / RATIO_MAX > packed_size)
		return NULL;
	AUTO_FREE uint8_t *bytes = malloc(wanted);
	bool is_whole = false;

	if (bytes && method == COMPRESSION_ZSTD)
		is_whole = ZSTD_decompress(bytes, wanted, packed, packed_size) == wanted;
	else if (bytes && method == COMPRESSION_ZLIB)
		is_whole = inflate_zlib(packed, packed_size, bytes, wanted);
	if (!is_whole)
		return NULL;
	*size = wanted;
	return TAKE(bytes);
}

uint8_t *inflate_section(struct section packed, bool is_32_bit, size_t *size)
{
	struct cursor in = cursor_over(packed.bytes, packed.size);
	uint32_t method = cursor_u32(&in);

	cursor_seek(&in, is_32_bit ? offsetof(Elf32_Chdr, ch_size) : offsetof(Elf64_Chdr, ch_size));
	uint64_t wanted = is_32_bit ? cursor_u32(&in) : cursor_u64(&in);

	cursor_seek(&in, is_32_bit ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr));
	return inflate_rest(&in, method, wanted, size);
}

uint8_t *inflate_gnu_section(struct section packed, size_t *size)
{
	struct cursor in = cursor_over(packed.bytes, packed.size);
	const void *magic = cursor_take(&in, 4);
	uint64_t wanted = be64toh(cursor_u64(&in));

	return magic && memcmp(magic, "ZLIB", 4) == 0 ? inflate_rest(&in, COMPRESSION_ZLIB, wanted, size)
						      : NULL;
}
