// Reads the unwind index, which lists every function.
#include "binary/function_size.h"

#include "base/cursor.h"

// The usual header of `.eh_frame_hdr`: a count, then sorted pairs of 32-bit offsets from the section.
#define USUAL_ENCODINGS 0x3b031b01

uint64_t binary_function_size(struct binary *binary, uint64_t address)
{
	struct section index = binary_section(binary, ".eh_frame_hdr");
	struct cursor in = cursor_over(index.bytes, index.size);

	if (cursor_u32(&in) != USUAL_ENCODINGS || !cursor_u64(&in))
		return 0;
	while (cursor_left(&in)) {
		uint64_t start = index.address + (int32_t)cursor_u32(&in);
		struct section entry =
			binary_bytes_at_address(binary, index.address + (int32_t)cursor_u32(&in));
		struct cursor fields = cursor_over(entry.bytes, entry.size);

		cursor_take(&fields, 3 * sizeof(uint32_t)); // Its length, its common entry and its start.
		if (start == address)
			return cursor_u32(&fields);
	}
	return 0;
}
