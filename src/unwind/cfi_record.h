// The records of .eh_frame and .debug_frame: an FDE for each function, and the CIEs that they share.
#pragma once

#include "base/cursor.h"
#include "binary/binary.h"
#include "unwind/rules.h"

struct cfi_section {
	struct section contents;
	bool is_debug_frame;
	enum architecture architecture;
};

// An FDE with its CIE. The cursors are over the section, and end where their instructions do.
struct cfi_function {
	struct address_range range;
	struct cursor common_instructions, instructions;
	uint64_t code_factor, return_column;
	int64_t data_factor;
	uint8_t pointer_encoding;
	bool is_signal_frame;
};

// False for a CIE and for damage. `next`, which may be NULL, gets the next record's offset, or 0 after the
// last.
bool cfi_read_function(const struct cfi_section *section, uint64_t offset, struct cfi_function *function,
		       uint64_t *next);
// Reads a DW_EH_PE pointer through a cursor over the section.
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *in, uint8_t encoding);
