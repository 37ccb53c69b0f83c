// Where each architecture keeps a system call's arguments, and libseccomp's name for it.
#pragma once

#include <seccomp.h>

#include "model/arch/registers.h"
#include "os/procfs_parse.h"

static inline uint32_t seccomp_architecture(enum architecture architecture)
{
	static const uint32_t names[ARCHITECTURE_UNKNOWN] = {[ARCHITECTURE_X86_64] = SCMP_ARCH_X86_64,
							     [ARCHITECTURE_X86] = SCMP_ARCH_X86,
							     [ARCHITECTURE_ARM64] = SCMP_ARCH_AARCH64,
							     [ARCHITECTURE_ARM] = SCMP_ARCH_ARM};

	return names[architecture];
}

// The arguments are registers too, and some code keeps its return address in one, as vfork() does.
static inline void syscall_set_registers(struct registers *registers,
					 const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	static const uint8_t numbers[SYSCALL_ARGUMENTS] = {REGISTER_DI,  REGISTER_SI, REGISTER_DX,
							   REGISTER_R10, REGISTER_R8, REGISTER_R9};

	for (unsigned i = 0; i < SYSCALL_ARGUMENTS && registers->architecture == ARCHITECTURE_X86_64; i++)
		register_set(registers, numbers[i], arguments[i]);
	for (unsigned i = 0; i < SYSCALL_ARGUMENTS && registers->architecture == ARCHITECTURE_ARM64; i++)
		register_set(registers, arm64_register(i), arguments[i]);
}
