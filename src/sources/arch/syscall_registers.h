// Where x86 keeps a system call's arguments, and libseccomp's names for its two calling conventions.
#pragma once

#include <seccomp.h>

#include "model/arch/registers.h"
#include "os/procfs_parse.h"

static inline uint32_t syscall_architecture(bool is_32_bit)
{
	return is_32_bit ? SCMP_ARCH_X86 : SCMP_ARCH_X86_64;
}

// The arguments are registers too, and some code keeps its return address in one, as vfork() does.
static inline void syscall_set_registers(struct registers *registers,
					 const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	static const uint8_t numbers[SYSCALL_ARGUMENTS] = {REGISTER_DI,  REGISTER_SI, REGISTER_DX,
							   REGISTER_R10, REGISTER_R8, REGISTER_R9};

	for (unsigned i = 0; i < SYSCALL_ARGUMENTS && registers->architecture == ARCHITECTURE_X86_64; i++)
		register_set(registers, numbers[i], arguments[i]);
}
