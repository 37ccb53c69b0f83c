// Recognises signal trampolines and the starts of processes and threads by their bytes.
#include "unwind/arch/x86/reader.h"

#include <string.h>

#include "base/number.h"
#include "unwind/arch/x86/decode.h"

#define BYTES(text) text, sizeof(text) - 1

enum {
	START_BYTES_MAX = 128, // glibc's _start has under 50 bytes, and its dynamic linker's under 100.
	SYSCALL_BYTES = 2,
	SIGNAL_RETURN_BYTES_MAX = 9,   // The longest of SIGNAL_RETURNS.
	CLONE_PRELUDE_BYTES = 32,      // In glibc and musl, from loading clone's number to the system call.
	CLONE_POSTLUDE_BYTES = 16,     // From there until the child has parted from its parent.
	DEAD_END_INSTRUCTIONS_MAX = 8, // Boost.Context needs 3, or 4 with a landing pad for CET.
};

struct signal_return {
	const char *code;
	size_t size;
	bool is_32_bit;
	int context_offset; // From SP, once the handler has returned, to the struct sigcontext.
};

// The registers of struct sigcontext, in order, from the kernel's asm/sigcontext.h.
static const uint8_t CONTEXT_64[] = {REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11, REGISTER_R12,
				     REGISTER_R13, REGISTER_R14, REGISTER_R15, REGISTER_DI,  REGISTER_SI,
				     REGISTER_FP,  REGISTER_BX,  REGISTER_DX,  REGISTER_AX,  REGISTER_CX,
				     REGISTER_SP,  REGISTER_IP};
static const uint8_t CONTEXT_32[] = {REGISTER_COUNT, REGISTER_COUNT, REGISTER_COUNT, REGISTER_COUNT,
				     REGISTER_DI,    REGISTER_SI,    REGISTER_FP,    REGISTER_SP,
				     REGISTER_BX,    REGISTER_DX,    REGISTER_CX,    REGISTER_AX,
				     REGISTER_COUNT, REGISTER_COUNT, REGISTER_IP};

static const struct signal_return SIGNAL_RETURNS[] = {
	{BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), false, 40}, // mov $15, %rax; syscall
	{BYTES("\xb8\x0f\0\0\0\x0f\x05"), false, 40},         // mov $15, %eax; syscall
	{BYTES("\xb8\xad\0\0\0\xcd\x80"), true, 160},         // mov $173, %eax; int $0x80
	{BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), true, 4},       // pop %eax; mov $119, %eax; int $0x80
};

static bool has_code(const struct binary *binary, uint64_t address, const char *code, size_t size)
{
	struct section found = binary_bytes_at_address(binary, address);

	return found.size >= size && memcmp(found.bytes, code, size) == 0;
}

static struct rules context_rules(bool is_32_bit, int64_t context_offset)
{
	const uint8_t *order = is_32_bit ? CONTEXT_32 : CONTEXT_64;
	size_t count = is_32_bit ? COUNT_OF(CONTEXT_32) : COUNT_OF(CONTEXT_64);
	struct rules rules = rules_for_frame(REGISTER_SP, context_offset,
					     is_32_bit ? ARCHITECTURE_X86 : ARCHITECTURE_X86_64);

	for (size_t i = 0; i < count; i++)
		if (order[i] < REGISTER_COUNT)
			rules.registers[order[i]] =
				register_rule_at((int64_t)(i * word_bytes(rules.architecture)));
	rules.flags |= RULE_INTERRUPTS | RULE_SWITCHES_STACK;
	return rules;
}

// The address after the last `syscall` that ends from `first` to `last`, or 0.
static uint64_t after_last_syscall(const struct binary *binary, uint64_t first, uint64_t last)
{
	struct section code = binary_bytes_at_address(binary, first - SYSCALL_BYTES);

	// The range may begin before the segment does.
	while (!code.bytes && first++ != last)
		code = binary_bytes_at_address(binary, first - SYSCALL_BYTES);
	for (size_t end = MIN(code.size, last - code.address); code.bytes && end >= SYSCALL_BYTES; end--)
		if (memcmp(code.bytes + end - SYSCALL_BYTES, "\x0f\x05", SYSCALL_BYTES) == 0)
			return code.address + end;
	return 0;
}

bool x86_is_signal_return(const struct binary *binary, uint64_t address, struct rules *rules)
{
	if (!is_32_bit_code(binary) &&
	    !after_last_syscall(binary, address, address + SIGNAL_RETURN_BYTES_MAX))
		return false;
	for (const struct signal_return *kind = SIGNAL_RETURNS;
	     kind < SIGNAL_RETURNS + COUNT_OF(SIGNAL_RETURNS); kind++) {
		// At its start, at the system call, or inside that.
		size_t distances[] = {0, kind->size - SYSCALL_BYTES, kind->size};

		for (size_t i = 0; i < COUNT_OF(distances) && kind->is_32_bit == is_32_bit_code(binary);
		     i++) {
			if (!has_code(binary, address - distances[i], kind->code, kind->size))
				continue;
			bool has_popped = i && *kind->code == '\x58';

			*rules = context_rules(kind->is_32_bit, has_popped ? 0 : kind->context_offset);
			return true;
		}
	}
	return false;
}

// Whether a process can start at the entry address. Linkers give libraries one too, which is just the start
// of their code.
static bool has_true_entry(const struct binary *binary)
{
	uint64_t entry = binary_entry_address(binary);
	size_t count;
	const struct segment *segments = binary_segments(binary, &count);
	bool is_dynamic = false;

	for (size_t i = 0; i < count; i++) {
		if (segments[i].type == PT_INTERP)
			return true;
		is_dynamic |= segments[i].type == PT_DYNAMIC;
	}
	if (has_code(binary, entry, BYTES("\xf3\x0f\x1e")))
		entry += 4;                                                 // endbr
	return !is_dynamic || has_code(binary, entry, BYTES("\x31\xed")) || // xor %ebp, %ebp
	       has_code(binary, entry, BYTES("\x48\x31\xed")) ||            // xor %rbp, %rbp
	       has_code(binary, entry, BYTES("\x48\x89\xe7")) ||            // mov %rsp, %rdi
	       has_code(binary, entry, BYTES("\x89\xe0"));                  // mov %esp, %eax
}

// musl's _start ends in a call that never returns, and the function that it calls comes next.
static bool ends_start(const struct instruction *instruction, uint64_t entry)
{
	ZydisInstructionCategory category = instruction->decoded.meta.category;
	uint64_t target;

	if (category == ZYDIS_CATEGORY_CALL)
		return instruction_target(instruction, &target) && target - entry < START_BYTES_MAX &&
		       instruction->decoded.stack_width == 64;
	return category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_RET ||
	       instruction->decoded.mnemonic == ZYDIS_MNEMONIC_HLT;
}

bool x86_is_process_start(const struct binary *binary, uint64_t address)
{
	uint64_t entry = binary_entry_address(binary);
	struct instruction next = {.next_address = entry};

	if (!entry || address - entry >= START_BYTES_MAX || !has_true_entry(binary))
		return false;
	while (instruction_decode(binary, next.next_address, &next)) {
		if (address < next.next_address)
			return true;
		if (ends_start(&next, entry))
			break;
	}
	return false;
}

bool x86_is_thread_start(const struct binary *binary, uint64_t address)
{
	// syscall; test %eax, %eax; jnz; xor %ebp, %ebp; pop %rdi; call *%r9
	return has_code(binary, address - 12, BYTES("\x0f\x05\x85\xc0\x75")) &&
	       has_code(binary, address - 6, BYTES("\x31\xed\x5f\x41\xff\xd1"));
}

bool x86_is_context_start(const struct binary *binary, uint64_t address)
{
	// mov %rbx, %rsp; then mov (%rsp), %rdi or pop %rdi
	return has_code(binary, address, BYTES("\x48\x89\xdc\x48\x8b\x3c\x24")) ||
	       has_code(binary, address, BYTES("\x48\x89\xdc\x5f"));
}

bool x86_is_dead_end(const struct binary *binary, uint64_t address)
{
	struct instruction next = {.next_address = address};
	bool has_called = false;

	for (int i = 0; i < DEAD_END_INSTRUCTIONS_MAX && instruction_decode(binary, next.next_address, &next);
	     i++) {
		ZydisInstructionCategory category = next.decoded.meta.category;

		// Linkers pad with int3, so that one proves nothing.
		if (instruction_is_trap(&next))
			return has_called && next.decoded.mnemonic != ZYDIS_MNEMONIC_INT3;
		if (category == ZYDIS_CATEGORY_CALL)
			has_called = true;
		else if (instruction_writes(&next, ZYDIS_REGISTER_RIP) || category == ZYDIS_CATEGORY_PUSH)
			break;
	}
	return false;
}

static bool loads_clone_number(const struct binary *binary, uint64_t syscall_address)
{
	for (uint64_t address = syscall_address - CLONE_PRELUDE_BYTES; address != syscall_address; address++)
		if (has_code(binary, address, BYTES("\xb8\x38\0\0\0")) ||   // mov $56, %eax
		    has_code(binary, address, BYTES("\xb8\xb3\x01\0\0")) || // mov $435, %eax
		    has_code(binary, address, BYTES("\x31\xc0\xb0\x38")))   // xor %eax, %eax; mov $56, %al
			return true;
	return false;
}

bool x86_is_after_clone(const struct binary *binary, uint64_t address)
{
	uint64_t after = after_last_syscall(binary, address - CLONE_POSTLUDE_BYTES + 1, address);

	return after && loads_clone_number(binary, after - SYSCALL_BYTES);
}

bool x86_is_clone_child(const struct registers *registers)
{
	// fork() passes no new stack, so its child has its parent's callers.
	bool keeps_stack = register_is_known(registers, REGISTER_SI) && registers->value[REGISTER_SI] == 0;

	return register_is_known(registers, REGISTER_AX) && registers->value[REGISTER_AX] == 0 &&
	       !keeps_stack;
}
