// Decodes generated x86-64 code with Zydis, and follows what it does to SP and FP.
#include <Zydis/Zydis.h>

#include "base/number.h"
#include "model/arch/registers.h"
#include "runtimes/hotspot/arch/instructions.h"
#include "runtimes/hotspot/scopes.h"

enum {
	PATH_INSTRUCTIONS_MAX = 256, // Enough to get through an unrolled loop.
	CODELET_INSTRUCTIONS_MAX = 4096,
	WINDOW_BYTES = 512,
};

struct code_reader {
	const struct blob *blob;
	const struct jvm *jvm;
	uint64_t start; // Of the window.
	size_t size;
	uint8_t window[WINDOW_BYTES];
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(struct code_reader *in, uint64_t address)
{
	ZydisDecoder decoder;

	if (address - in->start >= saturating_sub(in->size, ZYDIS_MAX_INSTRUCTION_LENGTH)) {
		in->start = address;
		in->size = blob_read_code(in->blob, in->jvm, address, in->window, sizeof(in->window));
	}
	return ZYAN_SUCCESS(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, in->window + (address - in->start),
						   in->size - (address - in->start), &in->instruction,
						   in->operands));
}

static bool is_register(const struct code_reader *in, unsigned index, ZydisRegister name)
{
	return index < in->instruction.operand_count_visible &&
	       in->operands[index].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       in->operands[index].reg.value == name;
}

static bool writes(const struct code_reader *in, ZydisRegister name)
{
	return is_register(in, 0, name) && (in->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

static bool is_move(const struct code_reader *in, ZydisRegister to, ZydisRegister from)
{
	return in->instruction.mnemonic == ZYDIS_MNEMONIC_MOV && is_register(in, 0, to) &&
	       is_register(in, 1, from);
}

// False where SP gets a value that is not known.
static bool follow_stack(const struct code_reader *in, struct code_path *path)
{
	const ZydisDecodedOperand *first = &in->operands[0], *second = &in->operands[1];
	ZydisMnemonic mnemonic = in->instruction.mnemonic;

	if (in->instruction.meta.category == ZYDIS_CATEGORY_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
		path->saves_fp |= is_register(in, 0, ZYDIS_REGISTER_RBP);
		path->popped_bytes -= JVM_WORD;
	} else if (in->instruction.meta.category == ZYDIS_CATEGORY_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
		path->pops_fp |= is_register(in, 0, ZYDIS_REGISTER_RBP);
		path->popped_bytes += JVM_WORD;
	} else if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(in, 1, ZYDIS_REGISTER_RBP)) {
		path->saves_fp |=
			first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RSP;
	} else if (writes(in, ZYDIS_REGISTER_RSP)) {
		if ((mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
		    second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		path->popped_bytes +=
			mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s : -second->imm.value.s;
	}
	return true;
}

static struct code_path ended(struct code_path path, enum path_end end)
{
	path.end = end;
	return path;
}

static struct code_path follow(const struct blob *blob, const struct jvm *jvm, uint64_t address)
{
	struct code_reader in = {.blob = blob, .jvm = jvm};
	struct code_path path = {0};
	bool is_prologue = address < blob->frame_complete, writes_r13 = false;

	for (int i = 0; i < PATH_INSTRUCTIONS_MAX && decode(&in, address); i++) {
		ZydisMnemonic mnemonic = in.instruction.mnemonic;

		if (mnemonic == ZYDIS_MNEMONIC_TEST && in.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    scopes_describe(blob, jvm, address))
			path.loop_safepoint = address;
		// A method's other calls are to helpers, for which it may have pushed arguments.
		bool is_last_call = mnemonic == ZYDIS_MNEMONIC_CALL &&
				    (blob->kind != BLOB_METHOD ||
				     scopes_describe(blob, jvm, address + in.instruction.length));

		if (is_last_call || path.loop_safepoint || (is_prologue && address == blob->frame_complete))
			return ended(path, PATH_FULL_FRAME);
		if (mnemonic == ZYDIS_MNEMONIC_RET)
			return ended(path, PATH_LEAVES);
		if (mnemonic == ZYDIS_MNEMONIC_LEAVE || is_move(&in, ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_RBP))
			return ended(path, PATH_LINKED);
		// A stub is about to link its frame, so the caller's FP is on top and the return address
		// next.
		if (!blob->frame_bytes && is_move(&in, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP)) {
			path.popped_bytes += JVM_WORD;
			return ended(path, PATH_LEAVES);
		}
		if (mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_INT3 ||
		    !follow_stack(&in, &path))
			break;
		writes_r13 |= writes(&in, ZYDIS_REGISTER_R13);
		address += in.instruction.length;
		if (mnemonic != ZYDIS_MNEMONIC_JMP)
			continue;
		// Within a method, an indirect jump is a switch.
		if (in.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
			path.passes_sender_sp = !writes_r13;
			return ended(path, blob->kind == BLOB_METHOD && !path.pops_fp ? PATH_FULL_FRAME
										      : PATH_LEAVES);
		}
		address += in.operands[0].imm.value.u;
		if (address - blob->identity.address >= blob->identity.size)
			return ended(path, PATH_LEAVES);
	}
	return path;
}

// HotSpot calls in two ways: `call target`, and `mov $target, %r10` or the like before `call *%r10`.
static bool ends_in_call(const struct blob *blob, const struct jvm *jvm, uint64_t address, uint64_t *target)
{
	enum {
		FAR_CALL_BYTES = 13,
		DIRECT_CALL_BYTES = 5,
		DIRECT_CALL = 0xe8,
		INDIRECT = 0xff,
		CALL_REGISTER = 0xd0
	};
	uint8_t code[FAR_CALL_BYTES];
	int32_t distance;

	*target = 0;
	if (blob_read_code(blob, jvm, address - sizeof(code), code, sizeof(code)) != sizeof(code))
		return false;
	if (memcmp(code, "\x49\xba", 2) == 0 && memcmp(code + 2 + JVM_WORD, "\x41\xff\xd2", 3) == 0) {
		memcpy(target, code + 2, JVM_WORD);
		return true;
	}
	if (code[sizeof(code) - DIRECT_CALL_BYTES] == DIRECT_CALL) {
		memcpy(&distance, code + sizeof(code) - sizeof(distance), sizeof(distance));
		*target = address + (uint64_t)(int64_t)distance;
		return true;
	}
	return code[sizeof(code) - 2] == INDIRECT && (code[sizeof(code) - 1] & ~7) == CALL_REGISTER;
}

// A method's entry has no frame until it sets FP. A return has none from `leave` to the jump that ends it.
static enum interpreter_phase find_phase(const struct blob *blob, const struct jvm *jvm,
					 struct elf_range code, bool is_method_entry, uint64_t address)
{
	struct code_reader in = {.blob = blob, .jvm = jvm};
	enum interpreter_phase phase = is_method_entry ? PHASE_ENTERING : PHASE_IN_FRAME;
	uint64_t at = code.start;

	for (int i = 0; at < address && i < CODELET_INSTRUCTIONS_MAX && decode(&in, at); i++) {
		ZydisMnemonic mnemonic = in.instruction.mnemonic;

		if (phase == PHASE_ENTERING && mnemonic == ZYDIS_MNEMONIC_PUSH &&
		    is_register(&in, 0, ZYDIS_REGISTER_RBP))
			phase = PHASE_FP_PUSHED;
		else if (phase == PHASE_FP_PUSHED ||
			 (phase == PHASE_LEAVING &&
			  (mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_RET)))
			phase = PHASE_IN_FRAME;
		else if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
			phase = PHASE_LEAVING;
		at += in.instruction.length;
	}
	return at == address ? phase : PHASE_LEAVING;
}

// From HotSpot's frame_x86.hpp and interp_masm_x86.hpp.
const struct jvm_machine_code jvm_x86_code = {
	.pool_cache_slot = UINT64_C(6) * JVM_WORD,
	.bytecode_slot = UINT64_C(8) * JVM_WORD,
	.method_register = REGISTER_BX,
	.sender_sp_register = REGISTER_R13,
	.bytecode_register = REGISTER_R13,
	.follow = follow,
	.ends_in_call = ends_in_call,
	.find_phase = find_phase,
};
