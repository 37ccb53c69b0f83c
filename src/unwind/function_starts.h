// Where a binary's symbols say that its functions lie, for code that has no unwind tables.
#pragma once

#include "base/vector.h"
#include "binary/binary.h"
#include "unwind/rules.h"

// A zeroed one is read on first use.
struct function_starts {
	VECTOR(struct address_range) ranges;
	bool is_read;
};

bool function_starts_find(struct function_starts *starts, struct binary *binary, uint64_t address,
			  struct address_range *range);
void function_starts_free(struct function_starts *starts);
