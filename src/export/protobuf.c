// The protocol buffer wire format.
#include "export/protobuf.h"

#include "base/cleanup.h"
#include "base/text.h"

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_SIZED, WIRE_FIXED32 = 5 };

void protobuf_number(byte_vector *out, unsigned field, uint64_t value)
{
	bytes_add_uleb(out, field << 3 | WIRE_VARINT);
	bytes_add_uleb(out, value);
}

void protobuf_fixed64(byte_vector *out, unsigned field, uint64_t value)
{
	bytes_add_uleb(out, field << 3 | WIRE_FIXED64);
	vector_append(out, &value, sizeof(value));
}

void protobuf_bytes(byte_vector *out, unsigned field, const void *bytes, size_t size)
{
	bytes_add_uleb(out, field << 3 | WIRE_SIZED);
	bytes_add_sized(out, bytes, size);
}

void protobuf_text(byte_vector *out, unsigned field, const char *text)
{
	AUTO_FREE char *safe = text_safe(text, NULL);

	protobuf_bytes(out, field, safe, strlen(safe));
}

size_t protobuf_begin(byte_vector *out, unsigned field)
{
	bytes_add_uleb(out, field << 3 | WIRE_SIZED);
	return out->count;
}

// The size goes before the content but is known only now, so this appends it and then moves it to the front.
void protobuf_end(byte_vector *out, size_t start)
{
	size_t size = out->count - start;
	uint8_t prefix[10];

	bytes_add_uleb(out, size);
	size_t prefix_size = out->count - start - size;
	memcpy(prefix, out->items + start + size, prefix_size);
	memmove(out->items + start + prefix_size, out->items + start, size);
	memcpy(out->items + start, prefix, prefix_size);
}

static uint64_t take_content_size(struct cursor *in, uint64_t wire_type)
{
	struct cursor ahead = *in;

	if (wire_type == WIRE_SIZED)
		return cursor_uleb(in);
	if (wire_type != WIRE_VARINT)
		return wire_type == WIRE_FIXED64   ? sizeof(uint64_t)
		       : wire_type == WIRE_FIXED32 ? sizeof(uint32_t)
						   : UINT64_MAX;
	cursor_uleb(&ahead);
	return ahead.position - in->position;
}

struct cursor protobuf_find(struct cursor message, unsigned field)
{
	while (cursor_left(&message) && !message.failed) {
		uint64_t tag = cursor_uleb(&message);
		struct cursor content = cursor_slice(&message, take_content_size(&message, tag & 7));

		if (tag >> 3 == field && !message.failed)
			return content;
	}
	return cursor_over(NULL, 0);
}
