// Reads calls, jumps and prologues.
#include "unwind/arch/x86/reader.h"

#include "base/id_map.h"
#include "base/vector.h"
#include "unwind/arch/x86/decode.h"

enum {
	DIRECT_CALL_BYTES = 5,
	CALL_BYTES_MIN = 2, // call *%rax
	CALL_BYTES_MAX = 8, // call *0x12345678(%r12,%r13,8)
	// A prologue has under ten, but compilers move other work in among them.
	PROLOGUE_INSTRUCTIONS_MAX = 64,
	REACHED_INSTRUCTIONS_MAX = 4096, // Bounds one question to about a millisecond of decoding.
	PROBED_PAGE_BYTES = 4096,        // Stack clash protection takes a large frame a page at a time.
};

static bool decode_call(const struct binary *binary, uint64_t return_address, unsigned length,
			struct instruction *call)
{
	return instruction_decode(binary, return_address - length, call) &&
	       call->decoded.mnemonic == ZYDIS_MNEMONIC_CALL && call->next_address == return_address;
}

// A PLT stub: a jump through memory, after at most a landing pad and mold's load of the symbol's index.
static bool is_stub(const struct binary *binary, uint64_t address)
{
	struct instruction next;

	for (int i = 0; i < 3 && instruction_decode(binary, address, &next);
	     i++, address = next.next_address) {
		ZydisMnemonic mnemonic = next.decoded.mnemonic;

		if (mnemonic == ZYDIS_MNEMONIC_JMP)
			return next.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
		if (mnemonic != ZYDIS_MNEMONIC_ENDBR64 && mnemonic != ZYDIS_MNEMONIC_ENDBR32 &&
		    mnemonic != ZYDIS_MNEMONIC_MOV)
			break;
	}
	return false;
}

bool x86_follows_call(const struct binary *binary, uint64_t return_address, uint64_t *target)
{
	struct instruction call;
	uint64_t offset;

	if (decode_call(binary, return_address, DIRECT_CALL_BYTES, &call) &&
	    instruction_target(&call, target) && binary_address_to_offset(binary, *target, &offset)) {
		if (is_stub(binary, *target))
			*target = 0;
		return true;
	}
	*target = 0;
	for (unsigned length = CALL_BYTES_MIN; length <= CALL_BYTES_MAX; length++)
		if (decode_call(binary, return_address, length, &call))
			return true;
	return false;
}

enum reach x86_reach(const struct binary *binary, uint64_t start, struct address_range goal)
{
	AUTO(id_map) struct id_map visited = {0};
	AUTO(vector) VECTOR(uint64_t) pending = {0};
	struct instruction next;
	uint64_t target;
	enum reach reach = REACH_NEVER;

	vector_push(&pending, start);
	for (size_t i = 0; i < pending.count; i++) {
		uint64_t address = pending.items[i];

		if (address - goal.start < goal.end - goal.start)
			return REACH_SURELY;
		if (visited.count == REACHED_INSTRUCTIONS_MAX)
			return REACH_PERHAPS;
		if (id_map_get(&visited, address) || !instruction_decode(binary, address, &next))
			continue;
		id_map_set(&visited, address, true);
		ZydisInstructionCategory category = next.decoded.meta.category;

		if (category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR) {
			if (instruction_target(&next, &target))
				vector_push(&pending, target);
			else
				reach = REACH_PERHAPS;
		}
		if (category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET)
			vector_push(&pending, next.next_address);
	}
	return reach;
}

bool x86_never_returns(const struct binary *binary, struct address_range function)
{
	struct instruction next = {.next_address = function.start};
	uint64_t target;

	for (int i = 0; next.next_address < function.end; i++) {
		if (i == REACHED_INSTRUCTIONS_MAX || !instruction_decode(binary, next.next_address, &next) ||
		    next.decoded.meta.category == ZYDIS_CATEGORY_RET)
			return false;
		if (next.decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR &&
		    (!instruction_target(&next, &target) || target < function.start ||
		     target >= function.end))
			return false;
	}
	return true;
}

// 32-bit code learns its own address by calling `mov (%esp), %reg; ret`.
static bool calls_address_thunk(const struct binary *binary, const struct instruction *call)
{
	struct instruction next;

	return is_32_bit_code(binary) && call->decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
	       instruction_target(call, &next.next_address) &&
	       instruction_decode(binary, next.next_address, &next) &&
	       next.decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       instruction_decode(binary, next.next_address, &next) &&
	       next.decoded.mnemonic == ZYDIS_MNEMONIC_RET;
}

static bool lowers_stack(const struct instruction *instruction, uint64_t *bytes)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if ((mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD) ||
	    operand_register(&operands[0]) != ZYDIS_REGISTER_RSP ||
	    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return false;
	*bytes = mnemonic == ZYDIS_MNEMONIC_SUB ? operands[1].imm.value.u : -operands[1].imm.value.u;
	return *bytes <= INT32_MAX;
}

struct prologue x86_read_prologue(const struct binary *binary, uint64_t function_start, uint64_t address)
{
	unsigned word = word_bytes(binary_architecture(binary));
	struct prologue prologue = {.frame_bytes = word, .record_offset = -2 * (int64_t)word};
	struct instruction next = {.next_address = function_start};
	uint64_t bytes;

	for (int i = 0; i < PROLOGUE_INSTRUCTIONS_MAX && next.next_address < address &&
			instruction_decode(binary, next.next_address, &next);
	     i++) {
		ZydisInstructionCategory category = next.decoded.meta.category;

		if (next.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH) {
			prologue.frame_bytes += word;
			if (operand_register(&next.operands[0]) == ZYDIS_REGISTER_RBP &&
			    !prologue.saves_frame_pointer) {
				prologue.saves_frame_pointer = true;
				prologue.frame_pointer_offset = -(int64_t)prologue.frame_bytes;
			}
		} else if (lowers_stack(&next, &bytes)) {
			prologue.frame_bytes += bytes;
			if (bytes != PROBED_PAGE_BYTES)
				break; // Pushes after this are of arguments.
		} else if (next.decoded.mnemonic == ZYDIS_MNEMONIC_AND ||
			   calls_address_thunk(binary, &next)) {
			continue;
		} else if (category == ZYDIS_CATEGORY_UNCOND_BR ||
			   instruction_writes(&next, ZYDIS_REGISTER_RSP)) {
			break;
		}
	}
	return prologue;
}

static bool may_grow_stack(const struct binary *binary, const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct instruction next;

	if (operand_register(&instruction->operands[0]) != ZYDIS_REGISTER_RSP)
		return false;
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return operand_base(&instruction->operands[1]) != ZYDIS_REGISTER_RSP &&
		       operand_base(&instruction->operands[1]) != ZYDIS_REGISTER_RBP;
	if (mnemonic != ZYDIS_MNEMONIC_MOV)
		return mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_AND;
	// Clang's alloca ends in a move, and so do some epilogues.
	return !instruction_decode(binary, instruction->next_address, &next) ||
	       (next.decoded.mnemonic != ZYDIS_MNEMONIC_POP && next.decoded.mnemonic != ZYDIS_MNEMONIC_RET);
}

uint64_t x86_largest_frame_bytes(const struct binary *binary, struct address_range function)
{
	unsigned word = word_bytes(binary_architecture(binary));
	struct instruction next = {.next_address = function.start};
	uint64_t total = word, bytes;

	for (int i = 0; next.next_address < function.end; i++) {
		if (i == REACHED_INSTRUCTIONS_MAX || !instruction_decode(binary, next.next_address, &next))
			return UINT64_MAX;
		if (next.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH)
			total += word;
		else if (lowers_stack(&next, &bytes) && bytes != PROBED_PAGE_BYTES)
			total += bytes;
		else if (may_grow_stack(binary, &next))
			return UINT64_MAX;
	}
	return total;
}

bool x86_has_set_frame_pointer(const struct binary *binary, uint64_t function_start, uint64_t address)
{
	struct instruction next = {.next_address = function_start};

	for (int i = 0; i < PROLOGUE_INSTRUCTIONS_MAX && next.next_address < address; i++)
		if (!instruction_decode(binary, next.next_address, &next) ||
		    instruction_writes(&next, ZYDIS_REGISTER_RBP))
			return true;
	return next.next_address < address;
}
