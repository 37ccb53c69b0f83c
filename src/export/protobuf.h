// Writes protocol buffer messages.
#pragma once

#include "base/bytes.h"

void protobuf_number(byte_vector *out, unsigned field, uint64_t value);
void protobuf_fixed64(byte_vector *out, unsigned field, uint64_t value);
// Untrusted text, escaped as for a terminal, which also makes it valid UTF-8.
void protobuf_text(byte_vector *out, unsigned field, const char *text);

// A nested message or a packed list. Give protobuf_end() what protobuf_begin() returned.
size_t protobuf_begin(byte_vector *out, unsigned field);
void protobuf_end(byte_vector *out, size_t start);
