// The x86-64 registers of a thread in a ptrace stop.
#pragma once

#include "model/arch/registers.h"

bool stopped_read_registers(int32_t tid, struct registers *registers);
// If the stop made a system call fail with EINTR, has the kernel make the call again instead.
void stopped_restart_call(int32_t tid);
