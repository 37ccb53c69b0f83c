// Follows a call from one 64-bit binary to another, as the dynamic linker does.
#pragma once

#include "binary/binary.h"

// The name of the symbol that the GOT slot at this ELF address is filled with, or NULL.
const char *binary_import_at(struct binary *binary, uint64_t slot);
// The ELF address of the next function that is exported under the name, or 0. A name can have several
// versions, so start with `*position` at 0 and call again.
uint64_t binary_next_export(struct binary *binary, const char *name, size_t *position);
