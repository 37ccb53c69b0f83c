// The user registers in a sample, which perf numbers differently from DWARF.
#pragma once

#include "base/cursor.h"
#include "model/arch/registers.h"

// The `sample_regs_user` that asks for every register that unwinding may need.
uint64_t sample_registers_mask(void);

// `values` holds one register for each bit of `mask`. The registers' architecture must be set.
void sample_registers_read(struct cursor values, uint64_t mask, struct registers *registers);

// Whose registers the samples of a machine hold, by its name as uname gives it.
enum architecture sample_registers_architecture(const char *machine);
