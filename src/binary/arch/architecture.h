// Which ELF machine numbers are our own.
#pragma once

#include "binary/binary.h"

static inline enum binary_architecture architecture_of(unsigned machine, unsigned class)
{
	if (machine == EM_X86_64 && class == ELFCLASS64)
		return BINARY_NATIVE;
	return machine == EM_386 && class == ELFCLASS32 ? BINARY_NATIVE_32_BIT : BINARY_FOREIGN;
}
