// The registers of a thread in a ptrace stop.
#pragma once

#include "model/arch/registers.h"

enum stop_context {
	STOP_IN_USER_CODE,
	STOP_AFTER_CALL,
	STOP_IN_WAIT, // The stop ended a system call's wait.
};

// Whether a stop that came during this system call would make it fail, beyond repair. `name` may be NULL.
bool stop_would_fail_call(const char *name);

// On x86, if the stop made a system call fail with EINTR, this also has the kernel make the call again.
bool stopped_examine(int32_t tid, struct registers *registers, enum stop_context *stopped_in);
