// Writes protocol buffer messages, and finds a field in one.
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"

void protobuf_number(byte_vector *out, unsigned field, uint64_t value);
void protobuf_fixed64(byte_vector *out, unsigned field, uint64_t value);
void protobuf_bytes(byte_vector *out, unsigned field, const void *bytes, size_t size);
// Untrusted text, escaped as for a terminal, which also makes it valid UTF-8.
void protobuf_text(byte_vector *out, unsigned field, const char *text);

// A nested message or a packed list. Give protobuf_end() what protobuf_begin() returned.
size_t protobuf_begin(byte_vector *out, unsigned field);
void protobuf_end(byte_vector *out, size_t start);

// The content of the field, which for a number is its varint. Empty if the message lacks it, or is damaged.
struct cursor protobuf_find(struct cursor message, unsigned field);
