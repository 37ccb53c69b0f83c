// Inflates compressed ELF sections.
#include "binary/inflate.h"

#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"

enum {
	COMPRESSION_ZLIB = 1,
	COMPRESSION_ZSTD = 2,
	// Debug data shrinks about fivefold. Refusing far more bounds the memory that a small file can ask
	// for.
	RATIO_MAX = 1100,
};

static uint8_t *inflate_rest(struct cursor *in, uint32_t method, uint64_t wanted, size_t *size)
{
	size_t packed_size = cursor_left(in);
	const uint8_t *packed = cursor_take(in, packed_size);

	if (!packed || !wanted || wanted > INFLATED_SECTION_MAX || wanted / RATIO_MAX > packed_size)
		return NULL;
	AUTO_FREE uint8_t *bytes = malloc(wanted);
	uLongf got = wanted;

	if (!bytes)
		return NULL;
	if (method == COMPRESSION_ZSTD)
		got = ZSTD_decompress(bytes, wanted, packed, packed_size);
	else if (method != COMPRESSION_ZLIB || uncompress(bytes, &got, packed, packed_size) != Z_OK)
		return NULL;
	if (got != wanted)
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
