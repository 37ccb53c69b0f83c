// What differs between the architectures in V8's code.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/architecture.h"

struct v8_machine_code {
	unsigned closure_register;  // Where a function is passed its closure.
	unsigned builtin_alignment; // V8's kCodeAlignment.
	unsigned address_bits;      // The most that an address of a process has, unless it asks for more.

	// The offset of the first prologue, or `size`. Code up to there has no frame yet.
	size_t (*find_prologue)(const uint8_t *code, size_t size);
	// The address that a short function, which lies at `address`, first loads or loads from.
	bool (*find_loaded_address)(const uint8_t *code, size_t size, uint64_t address, uint64_t *loaded);
};

extern const struct v8_machine_code v8_x86_code, v8_arm64_code;

static inline const struct v8_machine_code *v8_machine_code(enum architecture architecture)
{
	return architecture == ARCHITECTURE_ARM64 ? &v8_arm64_code : &v8_x86_code;
}
