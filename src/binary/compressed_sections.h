// Inflates compressed ELF sections. libelf 0.188 knows no zstd, and would edit the file's headers.
#pragma once

#include "binary/binary.h"

// Each returns new memory and sets `size`, or NULL if the section is damaged or too large.
uint8_t *inflate_section(struct section packed, bool is_32_bit, size_t *size);
// The older form, of sections named ".zdebug_x".
uint8_t *inflate_gnu_section(struct section packed, size_t *size);
