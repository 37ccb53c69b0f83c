// Runs a function's call frame instructions.
#pragma once

#include "unwind/cfi_record.h"

// The rules that hold at `address`. Their expressions point into the section.
bool cfi_run(const struct cfi_section *section, const struct cfi_function *function, uint64_t address,
	     struct rules *rules);
