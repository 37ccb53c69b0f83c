// Names for the flags and constants that system calls take.
#pragma once

#include <stdio.h>

#include "sources/syscall_table.h"

// Writes as `O_RDWR|O_CREAT`, with what has no name as a number.
void syscall_write_flags(FILE *out, enum argument_type type, uint32_t value);
