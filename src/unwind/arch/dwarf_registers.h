// From a DWARF register number to ours.
#pragma once

#include "base/number.h"
#include "model/arch/registers.h"

// REGISTER_COUNT for one that unwinding does not follow.
static inline unsigned register_from_dwarf(uint64_t number, enum architecture architecture)
{
	static const uint8_t i386[] = {REGISTER_AX, REGISTER_CX, REGISTER_DX, REGISTER_BX, REGISTER_SP,
				       REGISTER_FP, REGISTER_SI, REGISTER_DI, REGISTER_IP};

	if (architecture == ARCHITECTURE_ARM64)
		return number <= ARM64_PC ? arm64_register((unsigned)number) : REGISTER_COUNT;
	if (architecture == ARCHITECTURE_X86)
		return number < COUNT_OF(i386) ? i386[number] : REGISTER_COUNT;
	return number < X86_REGISTER_COUNT ? (unsigned)number : REGISTER_COUNT;
}
