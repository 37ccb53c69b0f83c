// Finds the addresses that a short function of Go's runtime refers to, for binaries without symbols.
#pragma once

#include "binary/binary.h"

// The slice whose pointer and length the code loads. 0 unless there is exactly one.
uint64_t go_code_loaded_slice(struct section code);
// The first address that the code passes as a call's first argument, or 0.
uint64_t go_code_first_argument(struct section code);
