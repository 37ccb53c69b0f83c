// Saved x86-64 registers in the model's numbering.
#pragma once

#include "model/arch/registers.h"
#include "sources/bpf/arch/saved_registers.h"

static inline struct registers unpack_registers(const struct saved_registers *saved)
{
	return (struct registers){
		.value = {saved->ax, saved->dx, saved->cx, saved->bx, saved->si, saved->di, saved->bp,
			  saved->sp, saved->r8, saved->r9, saved->r10, saved->r11, saved->r12, saved->r13,
			  saved->r14, saved->r15, saved->ip},
		.known = all_registers(ARCHITECTURE_X86_64),
		.architecture = native_architecture(SAVED_IS_32_BIT(saved)),
	};
}
