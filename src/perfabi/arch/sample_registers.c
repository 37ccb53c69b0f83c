// x86's registers in perf's order.
#include "perfabi/arch/sample_registers.h"

#include <asm/perf_regs.h>

#include "base/number.h"

enum { UNUSED = REGISTER_COUNT };

static const uint8_t dwarf_numbers[] = {
	[PERF_REG_X86_AX] = REGISTER_AX,   [PERF_REG_X86_BX] = REGISTER_BX,
	[PERF_REG_X86_CX] = REGISTER_CX,   [PERF_REG_X86_DX] = REGISTER_DX,
	[PERF_REG_X86_SI] = REGISTER_SI,   [PERF_REG_X86_DI] = REGISTER_DI,
	[PERF_REG_X86_BP] = REGISTER_FP,   [PERF_REG_X86_SP] = REGISTER_SP,
	[PERF_REG_X86_IP] = REGISTER_IP,   [PERF_REG_X86_FLAGS... PERF_REG_X86_GS] = UNUSED,
	[PERF_REG_X86_R8] = REGISTER_R8,   [PERF_REG_X86_R9] = REGISTER_R9,
	[PERF_REG_X86_R10] = REGISTER_R10, [PERF_REG_X86_R11] = REGISTER_R11,
	[PERF_REG_X86_R12] = REGISTER_R12, [PERF_REG_X86_R13] = REGISTER_R13,
	[PERF_REG_X86_R14] = REGISTER_R14, [PERF_REG_X86_R15] = REGISTER_R15,
};

uint64_t sample_registers_mask(void)
{
	uint64_t mask = 0;

	for (unsigned bit = 0; bit < COUNT_OF(dwarf_numbers); bit++)
		if (dwarf_numbers[bit] != UNUSED)
			mask |= UINT64_C(1) << bit;
	return mask;
}

void sample_registers_read(struct cursor values, uint64_t mask, struct registers *registers)
{
	uint32_t known = 0;

	mask &= (UINT64_C(1) << COUNT_OF(dwarf_numbers)) - 1;
	for (; mask && cursor_left(&values) >= sizeof(uint64_t); mask &= mask - 1) {
		unsigned number = dwarf_numbers[__builtin_ctzll(mask)];
		uint64_t value = cursor_u64(&values);

		if (number != UNUSED) {
			registers->value[number] = value;
			known |= 1U << number;
		}
	}
	registers->known |= known;
}

bool sample_registers_fit_machine(const char *machine)
{
	static const char *const names[] = {"x86_64", "amd64", "x86", "i386", "i486", "i586", "i686"};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(machine, names[i]) == 0)
			return true;
	return false;
}
