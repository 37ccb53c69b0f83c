// Finds the addresses that a short function of Go's runtime refers to, for binaries without symbols.
#pragma once

#include "binary/binary.h"

struct go_operand_finder {
	// The slice whose pointer and length the code loads. 0 unless there is exactly one.
	uint64_t (*loaded_slice)(struct section code);
	// The first address that the code passes as a call's first argument, or 0.
	uint64_t (*first_argument)(struct section code);
};

extern const struct go_operand_finder go_x86_operands, go_arm64_operands;
