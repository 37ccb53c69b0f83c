// The registers of a thread in a ptrace stop.
#pragma once

#include "model/arch/registers.h"

enum stop_context {
	STOP_IN_USER_CODE,
	STOP_AFTER_CALL,
	STOP_IN_WAIT, // The stop ended a system call's wait.
};

// On 32-bit arm, dwell cannot restart a call, and could not unwind the stack that a stop would bring.
static inline bool stop_is_harmless(enum architecture architecture)
{
	return architecture != ARCHITECTURE_ARM;
}

// If the stop made a system call fail with EINTR, this also has the kernel make the call again instead.
// `signal` is the one that the thread is about to take, or 0.
bool stopped_examine(int32_t tid, int signal, struct registers *registers, enum stop_context *stopped_in);
