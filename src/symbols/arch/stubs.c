// The x86 stubs of GNU ld, gold, lld and mold: lazy, bound at once, with IBT, and with retpolines.
#include "symbols/arch/stubs.h"

#include <elf.h>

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

static struct stub decode(struct cursor *code, uint64_t address, bool is_32_bit)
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

struct stub stub_decode(struct cursor code, uint64_t address, bool is_32_bit)
{
	struct stub stub = decode(&code, address, is_32_bit);

	return code.failed ? (struct stub){STUB_NONE, 0} : stub;
}

bool stub_is_chosen_at_start(uint32_t relocation_type, bool is_32_bit)
{
	return relocation_type == (is_32_bit ? R_386_IRELATIVE : R_X86_64_IRELATIVE);
}
