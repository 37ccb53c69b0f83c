// The kernel's functions, from text in the form of /proc/kallsyms.
#pragma once

#include "symbols/symbol_table.h"

// A zeroed one is empty.
struct kallsyms {
	char *text;
	struct symbol_table table;
	uint64_t text_address, stext_address,
		etext_address; // Of `_text` and `_stext`, by which perf.data files place a kernel.
};

// Takes over `text`, which is allocated and ends in a NUL. Hidden addresses, which read as 0, give no
// symbols.
void kallsyms_parse(struct kallsyms *symbols, char *text);
void kallsyms_free(struct kallsyms *symbols);
DEFINE_AUTO_VALUE(kallsyms)
