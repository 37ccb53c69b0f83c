// Each architecture's registers in perf's order, from the kernel's asm/perf_regs.h.
#include "perfabi/arch/sample_registers.h"

#include "base/number.h"

enum { UNUSED = REGISTER_COUNT };

// Between IP and R8 come the flags and six segment registers. arm64's are in the order of its instructions.
static const uint8_t x86_slots[] = {REGISTER_AX,  REGISTER_BX,  REGISTER_CX,  REGISTER_DX,  REGISTER_SI,
				    REGISTER_DI,  REGISTER_FP,  REGISTER_SP,  REGISTER_IP,  UNUSED,
				    UNUSED,       UNUSED,       UNUSED,       UNUSED,       UNUSED,
				    UNUSED,       REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
				    REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15};

uint64_t sample_registers_mask(void)
{
	uint64_t mask = 0;

	if (ARCHITECTURE_NATIVE == ARCHITECTURE_ARM64)
		return all_registers(ARCHITECTURE_ARM64);
	for (unsigned bit = 0; bit < COUNT_OF(x86_slots); bit++)
		if (x86_slots[bit] != UNUSED)
			mask |= UINT64_C(1) << bit;
	return mask;
}

void sample_registers_read(struct cursor values, uint64_t mask, struct registers *registers)
{
	bool is_arm = has_link_register(registers->architecture);
	uint64_t known = 0;

	mask &= (UINT64_C(1) << (is_arm ? REGISTER_COUNT : COUNT_OF(x86_slots))) - 1;
	for (; mask && cursor_left(&values) >= sizeof(uint64_t); mask &= mask - 1) {
		unsigned bit = (unsigned)__builtin_ctzll(mask),
			 number = is_arm ? arm64_register(bit) : x86_slots[bit];
		uint64_t value = cursor_u64(&values);

		if (number != UNUSED) {
			registers->value[number] = value;
			known |= UINT64_C(1) << number;
		}
	}
	registers->known |= known;
}

enum architecture sample_registers_architecture(const char *machine)
{
	static const char *const x86[] = {"x86_64", "amd64", "x86", "i386", "i486", "i586", "i686"};

	for (size_t i = 0; i < COUNT_OF(x86); i++)
		if (strcmp(machine, x86[i]) == 0)
			return ARCHITECTURE_X86_64;
	return !strcmp(machine, "aarch64") || !strcmp(machine, "arm64") ? ARCHITECTURE_ARM64
									: ARCHITECTURE_UNKNOWN;
}
