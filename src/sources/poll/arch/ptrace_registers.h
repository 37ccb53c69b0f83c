// The x86-64 registers of a thread in a ptrace stop.
#pragma once

#include "model/arch/registers.h"

enum stop_context {
	STOP_IN_USER_CODE,
	STOP_AFTER_CALL,
	STOP_IN_WAIT, // The stop ended a system call's wait.
};

// If the stop made a system call fail with EINTR, this also has the kernel make the call again instead.
bool stopped_examine(int32_t tid, struct registers *registers, enum stop_context *stopped_in);
