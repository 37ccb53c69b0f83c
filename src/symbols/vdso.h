// Improves on the few symbols that the kernel's vDSO exports.
#pragma once

#include "binary/binary.h"
#include "symbols/symbol_table.h"

// `table` has the binary's symbols. This does nothing for any other binary than a vDSO.
void vdso_refine_symbols(struct symbol_table *table, struct binary *binary);
