// The size of a function that has no symbol.
#pragma once

#include "binary/binary.h"

// 0 unless one starts at the ELF address.
uint64_t binary_function_size(struct binary *binary, uint64_t address);
