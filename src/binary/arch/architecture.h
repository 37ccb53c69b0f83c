// The architecture that an ELF header names.
#pragma once

#include <elf.h>

#include "base/architecture.h"

static inline enum architecture architecture_of(unsigned machine, const unsigned char identity[EI_NIDENT])
{
	if (identity[EI_DATA] != ELFDATA2LSB)
		return ARCHITECTURE_UNKNOWN;
	if (identity[EI_CLASS] == ELFCLASS32)
		return machine == EM_386   ? ARCHITECTURE_X86
		       : machine == EM_ARM ? ARCHITECTURE_ARM
					   : ARCHITECTURE_UNKNOWN;
	return machine == EM_X86_64    ? ARCHITECTURE_X86_64
	       : machine == EM_AARCH64 ? ARCHITECTURE_ARM64
				       : ARCHITECTURE_UNKNOWN;
}
