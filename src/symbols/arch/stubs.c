// The stubs of GNU ld, gold, lld and mold: lazy, bound at once, with IBT or BTI, and with retpolines.
#include "symbols/arch/stubs.h"

#include <elf.h>

#include "binary/arch/arm64_stub.h"

static bool take(struct cursor *code, const char *opcode)
{
	size_t length = strlen(opcode);

	return cursor_left(code) >= length && memcmp(code->bytes + code->position, opcode, length) == 0 &&
	       cursor_take(code, length);
}

static uint64_t relative_target(struct cursor *code, uint64_t address)
{
	int32_t distance = (int32_t)cursor_u32(code);

	return address + code->position + distance;
}

static struct stub decode_x86(struct cursor *code, uint64_t address, bool is_32_bit)
{
	if (!take(code, "\xf3\x0f\x1e\xfa")) // endbr64
		take(code, "\xf3\x0f\x1e\xfb");
	if (take(code, is_32_bit ? "\xb9" : "\x41\xbb")) // mold: mov $index, %r11d
		cursor_u32(code);
	take(code, "\xf2"); // bnd

	if (take(code, "\xff\x25") || take(code, "\x4c\x8b\x1d")) // jmp *slot, or mov slot, %r11
		return (struct stub){STUB_THROUGH_SLOT,
				     is_32_bit ? cursor_u32(code) : relative_target(code, address)};
	if (is_32_bit && take(code, "\xff\xa3")) // jmp *offset(%ebx)
		return (struct stub){STUB_THROUGH_GOT, (int32_t)cursor_u32(code)};
	if (take(code, "\x68")) // push
		return (struct stub){STUB_RELOCATION_INDEX,
				     cursor_u32(code) / (is_32_bit ? sizeof(Elf32_Rel) : 1)};
	if (take(code, "\xe9"))
		return (struct stub){STUB_JUMP, relative_target(code, address)};
	if (take(code, "\xeb")) {
		int8_t distance = (int8_t)cursor_u8(code);

		return (struct stub){STUB_JUMP, address + code->position + distance};
	}
	return (struct stub){STUB_NONE, 0};
}

static struct stub decode_arm64(struct cursor *code, uint64_t address)
{
	uint32_t first = cursor_u32(code);
	uint64_t target;

	if (first == ARM64_BTI_C) {
		first = cursor_u32(code);
		address += ARM64_INSTRUCTION_BYTES;
	}
	if (arm64_flow_of(first, address, &target) == ARM64_JUMP)
		return (struct stub){STUB_JUMP, target};
	uint64_t slot = arm64_slot_loaded_by(first, cursor_u32(code), address);

	return (struct stub){slot ? STUB_THROUGH_SLOT : STUB_NONE, slot};
}

struct stub stub_decode(struct cursor code, uint64_t address, enum architecture architecture)
{
	struct stub stub = architecture == ARCHITECTURE_ARM64
				   ? decode_arm64(&code, address)
				   : decode_x86(&code, address, architecture_is_32_bit(architecture));

	return code.failed ? (struct stub){STUB_NONE, 0} : stub;
}

bool stub_is_chosen_at_start(uint32_t relocation_type, enum architecture architecture)
{
	if (architecture == ARCHITECTURE_ARM64)
		return relocation_type == R_AARCH64_IRELATIVE;
	return relocation_type ==
	       (architecture_is_32_bit(architecture) ? R_386_IRELATIVE : R_X86_64_IRELATIVE);
}
