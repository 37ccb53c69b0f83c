// The user registers in a sample, which perf numbers differently from DWARF.
#pragma once

#include "base/cursor.h"
#include "model/arch/registers.h"

// The `sample_regs_user` that asks for every register that unwinding may need.
uint64_t sample_registers_mask(void);

// `values` holds one register for each bit of `mask`.
void sample_registers_read(struct cursor values, uint64_t mask, struct registers *registers);

// Whether a machine of this name, as uname gives it, has these registers.
bool sample_registers_fit_machine(const char *machine);
