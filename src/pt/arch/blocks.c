// Splits x86 code into blocks. libipt gives an instruction's length and class only while it decodes a trace,
// so each instruction is presented to it as the first of a tiny synthetic trace.
#include "pt/arch/blocks.h"

#if HAVE_PT

#include <intel-pt.h>

#include "base/memory.h"
#include "base/number.h"
#include "base/vector.h"

enum {
	SYNTHETIC_ADDRESS = 0x1000, // Arbitrary.
	SYNTHETIC_TRACE_BYTES = 32, // Room for its five packets.
	BLOCK_BYTES_MAX = 1 << 16,  // Bounds one read. Longer code without a branch becomes several blocks.
};

// A decoder for one mode, which sees the instruction at SYNTHETIC_ADDRESS.
struct synthetic_trace {
	struct pt_insn_decoder *decoder;
	uint8_t trace[SYNTHETIC_TRACE_BYTES];
};

struct block_reader {
	struct synthetic_trace traces[2]; // By `is_32_bit`.
	const uint8_t *code;
	size_t size;
};

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *space, uint64_t address,
		     void *context)
{
	const struct block_reader *reader = context;

	(void)space;
	if (address != SYNTHETIC_ADDRESS)
		return -pte_nomap;
	size = MIN(size, reader->size);
	memcpy(buffer, reader->code, size);
	return (int)size;
}

static void synthetic_trace_init(struct synthetic_trace *synthetic, enum pt_exec_mode mode,
				 struct block_reader *reader)
{
	const struct pt_packet packets[] = {
		{.type = ppt_psb},
		{.type = ppt_mode,
		 .payload.mode = {.leaf = pt_mol_exec, .bits.exec = pt_set_exec_mode(mode)}},
		{.type = ppt_fup, .payload.ip = {pt_ipc_sext_48, SYNTHETIC_ADDRESS}},
		{.type = ppt_psbend},
		{.type = ppt_tnt_8, .payload.tnt = {.bit_size = 1}},
	};
	struct pt_config config = {.size = sizeof(config),
				   .begin = synthetic->trace,
				   .end = synthetic->trace + sizeof(synthetic->trace)};
	struct pt_encoder *encoder = pt_alloc_encoder(&config);

	for (size_t i = 0; i < COUNT_OF(packets); i++)
		pt_enc_next(encoder, &packets[i]);
	pt_free_encoder(encoder);
	synthetic->decoder = pt_insn_alloc_decoder(&config);
	pt_image_set_callback(pt_insn_get_image(synthetic->decoder), read_code, reader);
}

struct block_reader *block_reader_new(void)
{
	struct block_reader *reader = NEW(struct block_reader);

	synthetic_trace_init(&reader->traces[false], ptem_64bit, reader);
	synthetic_trace_init(&reader->traces[true], ptem_32bit, reader);
	return reader;
}

void block_reader_free(struct block_reader *reader)
{
	for (size_t i = 0; i < COUNT_OF(reader->traces); i++)
		pt_insn_free_decoder(reader->traces[i].decoder);
	free(reader);
}

static bool read_instruction(struct pt_insn_decoder *decoder, struct pt_insn *instruction)
{
	struct pt_event event;
	int status = pt_insn_sync_set(decoder, 0);

	while (status > 0 && (status & pts_event_pending))
		status = pt_insn_event(decoder, &event, sizeof(event));
	// The instruction is filled in even where the trace does not fit it, so the status tells nothing.
	instruction->iclass = ptic_error;
	pt_insn_next(decoder, instruction, sizeof(*instruction));
	return instruction->iclass != ptic_error && instruction->size;
}

// Looks for `mov` into the stack pointer, or onto the top of the stack.
static enum stack_change stack_change_of(const struct pt_insn *instruction)
{
	enum {
		REX_W = 0x48,
		REX_R = 4,
		REX_X = 2,
		REX_B = 1,
		MOV_FROM_REGISTER = 0x89,
		MOV_TO_REGISTER = 0x8b,
		DIRECT = 3,
		SP = 4,
		BP = 5,
		SIB_SP = 0x24
	};
	const uint8_t *raw = instruction->raw;

	if (instruction->size < 3 || (raw[0] & ~(REX_R | REX_X | REX_B)) != REX_W)
		return STACK_UNCHANGED;

	unsigned mode = raw[2] >> 6;
	unsigned reg = (raw[2] >> 3 & 7) | (raw[0] & REX_R ? 8 : 0);
	unsigned base = (raw[2] & 7) | (raw[0] & REX_B ? 8 : 0);
	bool is_in_frame = base == SP || (base == BP && mode);

	if (raw[1] == MOV_TO_REGISTER && reg == SP && !is_in_frame)
		return mode == DIRECT ? STACK_POINTER_SET : STACK_SWITCHED;
	if (raw[1] != MOV_FROM_REGISTER || base != SP)
		return STACK_UNCHANGED;
	if (mode == DIRECT)
		return reg == BP ? STACK_UNCHANGED : STACK_POINTER_SET;
	return !mode && raw[3] == SIB_SP ? STACK_RETURN_REPLACED : STACK_UNCHANGED;
}

// False for an indirect branch.
static bool read_displacement(const struct pt_insn *instruction, int32_t *displacement)
{
	static const uint8_t PREFIXES[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
	const uint8_t *opcode = instruction->raw, *end = opcode + instruction->size;

	while (opcode < end - 1 && (memchr(PREFIXES, *opcode, sizeof(PREFIXES)) || *opcode >> 4 == 4))
		opcode++;
	if (*opcode == 0xff)
		return false;
	if (end - opcode > (ptrdiff_t)sizeof(*displacement))
		memcpy(displacement, end - sizeof(*displacement), sizeof(*displacement));
	else
		*displacement = end[-1] - (end[-1] >> 7 << 8);
	return true;
}

static enum block_end end_of_call(int32_t displacement)
{
	// A call to the next instruction only reads the instruction pointer, and the processor knows it.
	if (!displacement)
		return BLOCK_JUMP;
	return displacement == 1 ? BLOCK_SPECULATION_TRAP : BLOCK_CALL;
}

static enum block_end end_of(const struct pt_insn *branch, int32_t *displacement)
{
	switch (branch->iclass) {
	case ptic_call:
		return read_displacement(branch, displacement) ? end_of_call(*displacement)
							       : BLOCK_INDIRECT_CALL;
	case ptic_jump:
		return read_displacement(branch, displacement) ? BLOCK_JUMP : BLOCK_INDIRECT_JUMP;
	case ptic_cond_jump:
		read_displacement(branch, displacement);
		return BLOCK_CONDITIONAL;
	case ptic_return:
		return BLOCK_RETURN;
	case ptic_far_call:
		return BLOCK_KERNEL_ENTRY;
	case ptic_far_return:
		return BLOCK_KERNEL_EXIT;
	default:
		return BLOCK_INDIRECT_JUMP;
	}
}

bool block_read(struct block_reader *reader, const uint8_t *code, size_t size, bool is_32_bit,
		struct block *block)
{
	int32_t displacement = 0;
	struct pt_insn instruction = {0};
	enum stack_change last_change = STACK_UNCHANGED;

	// A block that ends without a branch jumps to what follows it.
	*block = (struct block){.end = BLOCK_JUMP};
	while (block->size < MIN(size, BLOCK_BYTES_MAX)) {
		reader->code = code + block->size;
		reader->size = size - block->size;
		if (!read_instruction(reader->traces[is_32_bit].decoder, &instruction))
			break;
		block->size += instruction.size;
		if (instruction.iclass != ptic_other && instruction.iclass != ptic_ptwrite) {
			block->end = end_of(&instruction, &displacement);
			break;
		}
		last_change = stack_change_of(&instruction);
		if (last_change >= STACK_POINTER_SET)
			block->change = last_change;
	}
	if (last_change == STACK_RETURN_REPLACED && block->end == BLOCK_RETURN && !block->change)
		block->change = STACK_RETURN_REPLACED;
	block->target = (int64_t)block->size + displacement;
	return block->size;
}

#endif
