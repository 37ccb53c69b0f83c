// Saved registers in the model's numbering.
#pragma once

#include "model/arch/registers.h"
#include "sources/bpf/arch/saved_registers.h"

#ifdef __aarch64__
static inline struct registers unpack_registers(const struct saved_registers *saved)
{
	enum { ARM_SP = 13 };
	struct registers registers = {.architecture = native_architecture(SAVED_IS_32_BIT(saved))};

	for (unsigned i = 0; i <= ARM64_LINK && !SAVED_IS_32_BIT(saved); i++)
		register_set(&registers, arm64_register(i), saved->x[i]);
	register_set(&registers, REGISTER_SP, SAVED_IS_32_BIT(saved) ? saved->x[ARM_SP] : saved->sp);
	register_set(&registers, REGISTER_IP, saved->ip);
	return registers;
}
#else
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
#endif
