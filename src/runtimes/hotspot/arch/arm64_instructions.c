// Follows what generated arm64 code does to SP, FP and the link register. A compiled frame has the last two
// at its top, as on x86-64.
#include "binary/arch/arm64_code.h"
#include "model/arch/registers.h"
#include "runtimes/hotspot/arch/instructions.h"
#include "runtimes/hotspot/scopes.h"

enum {
	PATH_INSTRUCTIONS_MAX = 256, // Enough to get through an unrolled loop.
	CODELET_BYTES_MAX = 16384,
	WINDOW_INSTRUCTIONS = 128,
	LINK_BYTES = 2 * JVM_WORD,
	// From HotSpot's assembler_aarch64.hpp. Their numbers are also their slots.
	METHOD_REGISTER = 12,
	SENDER_SP_REGISTER = 13,
	BYTECODE_REGISTER = 22,
};

struct code_reader {
	const struct blob *blob;
	const struct jvm *jvm;
	uint64_t start; // Of the window.
	size_t count;
	uint32_t window[WINDOW_INSTRUCTIONS];
};

// 0, which is a trap, where there is none.
static uint32_t fetch(struct code_reader *in, uint64_t address)
{
	if ((address - in->start) / ARM64_INSTRUCTION_BYTES >= in->count) {
		in->start = address;
		in->count = blob_read_code(in->blob, in->jvm, address, in->window, sizeof(in->window)) /
			    ARM64_INSTRUCTION_BYTES;
	}
	return in->count ? in->window[(address - in->start) / ARM64_INSTRUCTION_BYTES] : 0;
}

// Whether it loads or stores FP and the link register, at `offset` from SP.
static bool moves_link(uint32_t instruction, bool is_load, int64_t *offset)
{
	struct arm64_access access;

	return arm64_decode_access(instruction, &access) && access.is_load == is_load &&
	       access.base == ARM64_SP && arm64_accesses(&access, ARM64_LINK, offset) &&
	       arm64_accesses(&access, ARM64_FP, offset);
}

// `ldr wzr, [xN]`
static bool is_poll(uint32_t instruction)
{
	return (instruction & 0xfffffc1f) == 0xb940001f;
}

static struct code_path ended(struct code_path path, enum path_end end, int64_t further_bytes)
{
	path.end = end;
	path.popped_bytes += further_bytes;
	return path;
}

// For an instruction that saves or restores the link, or moves between FP and SP. Otherwise the end is
// unclear.
static struct code_path end_at_link(const struct blob *blob, uint32_t instruction, struct code_path path)
{
	int64_t offset;

	if (moves_link(instruction, false, &offset))
		return ended(path, PATH_IN_LINK_REGISTER, offset + LINK_BYTES);
	if (arm64_derives(instruction, ARM64_SP, ARM64_FP, &offset))
		return ended(path, PATH_LINKED, 0);
	// Code that is about to point FP at the link has saved it already.
	path.pops_fp = moves_link(instruction, true, &offset) ||
		       (blob->kind != BLOB_METHOD && arm64_derives(instruction, ARM64_FP, ARM64_SP, &offset));
	return path.pops_fp ? ended(path, PATH_LEAVES, offset + JVM_WORD) : path;
}

// For a return, or a jump out of the blob. A method's calls pass through its stubs, with its frame complete.
static struct code_path end_at_exit(const struct blob *blob, uint64_t address, bool has_called,
				    struct code_path path)
{
	if (blob->kind == BLOB_METHOD && address >= blob->stubs)
		return ended(path, PATH_FULL_FRAME, 0);
	return has_called ? path : ended(path, PATH_IN_LINK_REGISTER, 0);
}

// A method's calls without a description are to helpers, for which it may have saved registers. A stub's
// helpers lie in its own blob.
static bool calls_helper(const struct blob *blob, const struct jvm *jvm, uint64_t return_address,
			 uint64_t target)
{
	if (blob->kind == BLOB_METHOD)
		return !scopes_describe(blob, jvm, return_address);
	return blob->kind == BLOB_STUB && !blob->frame_bytes && elf_range_holds(blob_code(blob), target);
}

static struct code_path follow(const struct blob *blob, const struct jvm *jvm, uint64_t address)
{
	struct code_reader in = {.blob = blob, .jvm = jvm};
	struct code_path path = {0};
	bool is_prologue = address < blob->frame_complete, has_called = false;

	for (int i = 0; i < PATH_INSTRUCTIONS_MAX; i++) {
		uint32_t instruction = fetch(&in, address);
		uint64_t target, next = address + ARM64_INSTRUCTION_BYTES;
		enum arm64_flow flow = arm64_flow_of(instruction, address, &target);
		bool is_call = flow == ARM64_CALL || flow == ARM64_INDIRECT_CALL;
		int64_t offset;

		if (is_poll(instruction) && scopes_describe(blob, jvm, address))
			path.loop_safepoint = address;
		if ((is_call && !calls_helper(blob, jvm, next, target)) || path.loop_safepoint ||
		    (is_prologue && address == blob->frame_complete))
			return ended(path, PATH_FULL_FRAME, 0);
		has_called |= is_call;
		path = end_at_link(blob, instruction, path);
		if (path.end || flow == ARM64_TRAP)
			break;
		if (blob->kind == BLOB_ADAPTER &&
		    arm64_derives(instruction, SENDER_SP_REGISTER, ARM64_SP, &offset))
			return ended(path, PATH_IN_LINK_REGISTER, offset);
		// An adapter moves SP as it likes, and leaves the return address where it is.
		if (blob->kind == BLOB_ADAPTER && flow == ARM64_INDIRECT_JUMP)
			return (struct code_path){.passes_sender_sp = true};
		if (!arm64_follow_sp(instruction, &path.popped_bytes) && blob->kind != BLOB_ADAPTER)
			break;
		if (flow == ARM64_RETURN || flow == ARM64_INDIRECT_JUMP ||
		    (flow == ARM64_JUMP && target - blob->identity.address >= blob->identity.size))
			return end_at_exit(blob, address, has_called, path);
		address = flow == ARM64_JUMP ? target : next;
	}
	return path;
}

// The part of a register's value that `movz` or `movk` gives. False for any other instruction.
static bool add_constant_part(uint32_t instruction, unsigned number, uint64_t *value)
{
	*value |= (uint64_t)arm64_field(instruction, 5, 16) << 16 * arm64_field(instruction, 21, 2);
	return (instruction & 0xdf800000) == 0xd2800000 && arm64_destination(instruction) == number;
}

// HotSpot calls with `bl`, or with `blr` after either `adrp` and `add` or three moves of 16 bits.
static bool ends_in_call(const struct blob *blob, const struct jvm *jvm, uint64_t address, uint64_t *target)
{
	uint32_t code[4];
	uint64_t start = address - sizeof(code), value = 0;
	struct arm64_addresses addresses = {0};

	*target = 0;
	if (blob_read_code(blob, jvm, start, code, sizeof(code)) != sizeof(code))
		return false;
	enum arm64_flow flow = arm64_flow_of(code[3], address - sizeof(*code), target);
	unsigned number = arm64_source(code[3]);
	bool is_constant = true;

	if (flow != ARM64_INDIRECT_CALL)
		return flow == ARM64_CALL;
	for (size_t i = 0; i < 3; i++) {
		arm64_follow_addresses(&addresses, code[i], start + i * sizeof(*code));
		is_constant &= add_constant_part(code[i], number, &value);
	}
	*target = is_constant ? value : addresses.in[number];
	return true;
}

static bool stores_sender_sp(uint32_t instruction)
{
	struct arm64_access access;
	int64_t offset;

	return arm64_decode_access(instruction, &access) && !access.is_load &&
	       arm64_accesses(&access, SENDER_SP_REGISTER, &offset);
}

// A method's entry has no frame until it sets FP, and stores its caller's SP after that. A return has none
// from where it restores FP to the jump that ends it.
static enum interpreter_phase find_phase(const struct blob *blob, const struct jvm *jvm,
					 struct elf_range code, bool is_method_entry, uint64_t address)
{
	struct code_reader in = {.blob = blob, .jvm = jvm};
	enum interpreter_phase phase = is_method_entry ? PHASE_ENTERING : PHASE_IN_FRAME;
	bool is_filling_in = false;
	uint64_t target;
	int64_t offset;

	if (address - code.start > CODELET_BYTES_MAX)
		return PHASE_LEAVING;
	for (uint64_t at = code.start; at < address; at += ARM64_INSTRUCTION_BYTES) {
		uint32_t instruction = fetch(&in, at);
		enum arm64_flow flow = arm64_flow_of(instruction, at, &target);

		if (phase == PHASE_ENTERING) {
			is_filling_in = arm64_derives(instruction, ARM64_FP, ARM64_SP, &offset);
			phase = is_filling_in ? PHASE_IN_FRAME : PHASE_ENTERING;
		} else if (is_filling_in) {
			is_filling_in = !stores_sender_sp(instruction);
		} else if (flow == ARM64_JUMP || flow == ARM64_INDIRECT_JUMP || flow == ARM64_RETURN) {
			phase = PHASE_IN_FRAME;
		} else if (arm64_derives(instruction, ARM64_SP, ARM64_FP, &offset)) {
			phase = PHASE_LEAVING;
		}
	}
	return is_filling_in ? PHASE_LEAVING : phase;
}

// The slots are from HotSpot's frame_aarch64.hpp.
const struct jvm_machine_code jvm_arm64_code = {
	.pool_cache_slot = UINT64_C(7) * JVM_WORD,
	.bytecode_slot = UINT64_C(9) * JVM_WORD,
	.method_register = METHOD_REGISTER,
	.sender_sp_register = SENDER_SP_REGISTER,
	.bytecode_register = BYTECODE_REGISTER,
	.follow = follow,
	.ends_in_call = ends_in_call,
	.find_phase = find_phase,
};
