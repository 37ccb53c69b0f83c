// The interpreter for DW_CFA instructions.
#include "unwind/cfi_program.h"

#include <dwarf.h>

#include "unwind/arch/dwarf_registers.h"

enum {
	REMEMBERED_MAX = 16, // Compilers never nest DW_CFA_remember_state; this allows for assembly.
	OPERAND_MASK = 0x3f,
	CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c, // Newer than <dwarf.h>.
};

struct program {
	const struct cfi_section *section;
	const struct cfi_function *function;
	struct cursor in;
	uint64_t location;
	int64_t offset_before_expression;
	struct rules now, initial, *remembered;
	size_t remembered_count;
};

static unsigned our_number(const struct program *program, uint64_t column)
{
	return register_from_dwarf(column, program->section->architecture);
}

static unsigned read_register(struct program *program)
{
	return our_number(program, cursor_uleb(&program->in));
}

static int64_t read_factored(struct program *program, bool is_signed)
{
	return (int64_t)(cursor_leb128(&program->in, is_signed) * (uint64_t)program->function->data_factor);
}

static struct register_rule read_expression(struct program *program, enum register_rule_kind kind)
{
	struct cursor bytes = cursor_slice(&program->in, cursor_uleb(&program->in));

	return (struct register_rule){
		.kind = kind, .expression_size = (uint32_t)bytes.size, .expression = bytes.bytes};
}

static struct register_rule read_rule(struct program *program, uint8_t opcode, unsigned number)
{
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return register_rule_at(read_factored(program, opcode == DW_CFA_offset_extended_sf));
	case DW_CFA_GNU_negative_offset_extended:
		return register_rule_at((int64_t) - (uint64_t)read_factored(program, false));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct register_rule){.kind = REGISTER_RULE_IS_OFFSET,
					      .offset =
						      read_factored(program, opcode == DW_CFA_val_offset_sf)};
	case DW_CFA_restore_extended:
		return program->initial.registers[number < REGISTER_COUNT ? number : 0];
	case DW_CFA_undefined:
		return (struct register_rule){.kind = REGISTER_RULE_UNDEFINED};
	case DW_CFA_same_value:
		return (struct register_rule){.kind = REGISTER_RULE_SAME};
	case DW_CFA_register:
		return (struct register_rule){.kind = REGISTER_RULE_IS_REGISTER,
					      .base = read_register(program)};
	case DW_CFA_expression:
		return read_expression(program, REGISTER_RULE_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(program, REGISTER_RULE_IS_EXPRESSION);
	default:
		cursor_fail(&program->in);
		return (struct register_rule){0};
	}
}

static void set_rule(struct program *program, uint8_t opcode, unsigned number)
{
	struct register_rule rule = read_rule(program, opcode, number);

	if (number < REGISTER_COUNT)
		program->now.registers[number] = rule;
}

static void set_cfa_register(struct program *program)
{
	struct register_rule *cfa = &program->now.cfa;

	// Hand-written tables use this to go back from a CFA expression, and expect the offset from before
	// that expression.
	if (cfa->kind != REGISTER_RULE_IS_REGISTER)
		*cfa = (struct register_rule){.kind = REGISTER_RULE_IS_REGISTER,
					      .offset = program->offset_before_expression};
	cfa->base = read_register(program);
}

static void set_cfa_offset(struct program *program, bool is_factored)
{
	int64_t offset = is_factored ? read_factored(program, true) : (int64_t)cursor_uleb(&program->in);

	program->offset_before_expression = offset;
	if (program->now.cfa.kind == REGISTER_RULE_IS_REGISTER)
		program->now.cfa.offset = offset;
}

static void remember(struct program *program)
{
	if (program->remembered_count == REMEMBERED_MAX)
		cursor_fail(&program->in);
	else
		program->remembered[program->remembered_count++] = program->now;
}

static void recall(struct program *program)
{
	if (program->remembered_count)
		program->now = program->remembered[--program->remembered_count];
	else
		cursor_fail(&program->in);
}

static void advance(struct program *program, uint64_t delta)
{
	program->location += delta * program->function->code_factor;
}

static void run_extended(struct program *program, uint8_t opcode)
{
	struct cursor *in = &program->in;

	switch (opcode) {
	// The walker strips the signature from every return address, so it need not know which have one.
	case DW_CFA_AARCH64_negate_ra_state:
	case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
	case DW_CFA_nop:
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(in);
		break;
	case DW_CFA_set_loc:
		program->location =
			cfi_read_pointer(program->section, in, program->function->pointer_encoding);
		break;
	case DW_CFA_advance_loc1:
		advance(program, cursor_u8(in));
		break;
	case DW_CFA_advance_loc2:
		advance(program, cursor_u16(in));
		break;
	case DW_CFA_advance_loc4:
		advance(program, cursor_u32(in));
		break;
	case DW_CFA_remember_state:
		remember(program);
		break;
	case DW_CFA_restore_state:
		recall(program);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		set_cfa_register(program);
		set_cfa_offset(program, opcode == DW_CFA_def_cfa_sf);
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(program);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(program, opcode == DW_CFA_def_cfa_offset_sf);
		break;
	case DW_CFA_def_cfa_expression:
		program->now.cfa = read_expression(program, REGISTER_RULE_IS_EXPRESSION);
		break;
	default:
		set_rule(program, opcode, read_register(program));
	}
}

static bool run(struct program *program, struct cursor instructions, uint64_t address)
{
	program->in = instructions;
	while (cursor_left(&program->in) && program->location <= address) {
		uint8_t opcode = cursor_u8(&program->in), operand = opcode & OPERAND_MASK;

		if (opcode - operand == DW_CFA_advance_loc)
			advance(program, operand);
		else if (opcode - operand == DW_CFA_offset)
			set_rule(program, DW_CFA_offset_extended, our_number(program, operand));
		else if (opcode - operand == DW_CFA_restore)
			set_rule(program, DW_CFA_restore_extended, our_number(program, operand));
		else
			run_extended(program, opcode);
	}
	return !program->in.failed;
}

// The table gives the return address as the caller's value of some register, on arm64 usually the link
// register.
static void take_return_address(struct rules *rules, unsigned column)
{
	struct register_rule rule = rules->registers[column];

	rules->registers[REGISTER_IP] = rule.kind == REGISTER_RULE_SAME ? register_rule_in(column) : rule;
	if (rules->flags & RULE_INTERRUPTS)
		return;
	// The call itself overwrote the link register.
	rules->registers[REGISTER_LINK] = (struct register_rule){.kind = REGISTER_RULE_UNDEFINED};
	// A frame includes its return address. glibc's table for lazy binding leaves out the pair that the
	// PLT pushed.
	if (rule.kind == REGISTER_RULE_AT_OFFSET && rule.offset == sizeof(uint64_t) &&
	    rules->cfa.base == REGISTER_SP && rules->registers[REGISTER_SP].kind == REGISTER_RULE_SAME)
		rules->registers[REGISTER_SP] = (struct register_rule){.kind = REGISTER_RULE_IS_OFFSET,
								       .offset = 2 * sizeof(uint64_t)};
}

bool cfi_run(const struct cfi_section *section, const struct cfi_function *function, uint64_t address,
	     struct rules *rules)
{
	struct rules remembered[REMEMBERED_MAX];
	struct program program = {.section = section,
				  .function = function,
				  .location = function->range.start,
				  .remembered = remembered};
	unsigned column = our_number(&program, function->return_column);

	if ((has_link_register(section->architecture) ? column == REGISTER_COUNT : column != REGISTER_IP) ||
	    !run(&program, function->common_instructions, address))
		return false;
	program.initial = program.now;
	if (!run(&program, function->instructions, address))
		return false;
	*rules = program.now;
	rules->flags = function->is_signal_frame ? RULE_INTERRUPTS | RULE_SWITCHES_STACK : 0;
	rules->architecture = section->architecture;
	if (column != REGISTER_IP)
		take_return_address(rules, column);
	return rules->cfa.kind != REGISTER_RULE_SAME &&
	       rules->registers[REGISTER_IP].kind != REGISTER_RULE_SAME;
}
