// Tells which function a stub of the procedure linkage table leads to.
#pragma once

#include "binary/binary.h"
#include "symbols/symbol_table.h"

struct plt *plt_new(struct binary *binary);
void plt_free(struct plt *plt);

// The symbol, or NULL for an address in no stub. `functions` names those that the binary picks for itself at
// start-up, such as a static program's `memcpy`.
const char *plt_find(struct plt *plt, uint64_t address, struct symbol_table *functions);
