// A stack machine for DW_OP operations.
#include "unwind/dwarf_expression.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "unwind/arch/dwarf_registers.h"

// Real expressions, as for PLTs and signal frames, have about ten operations. The bounds stop a damaged one.
enum { DEPTH_MAX = 32, OPERATIONS_MAX = 256 };

// Any failure is kept in the cursor.
struct evaluation {
	struct cursor in;
	const struct registers *registers;
	struct stack_copy *copy;
	uint64_t values[DEPTH_MAX];
	size_t depth;
};

static uint64_t give_up(struct evaluation *state)
{
	cursor_fail(&state->in);
	return 0;
}

static void push(struct evaluation *state, uint64_t value)
{
	if (state->depth < DEPTH_MAX)
		state->values[state->depth++] =
			architecture_is_32_bit(state->registers->architecture) ? (uint32_t)value : value;
	else
		give_up(state);
}

static uint64_t pop(struct evaluation *state)
{
	return state->depth ? state->values[--state->depth] : give_up(state);
}

static uint64_t peek(struct evaluation *state, size_t below)
{
	return below < state->depth ? state->values[state->depth - 1 - below] : give_up(state);
}

static uint64_t load(struct evaluation *state, size_t size)
{
	uint64_t value;

	if (!size || size > sizeof(value) || !stack_copy_read(state->copy, pop(state), size, &value))
		return give_up(state);
	return value;
}

static uint64_t register_plus_offset(struct evaluation *state, uint64_t column)
{
	unsigned number = register_from_dwarf(column, state->registers->architecture);

	if (!register_is_known(state->registers, number))
		return give_up(state);
	return state->registers->value[number] + (uint64_t)cursor_sleb(&state->in);
}

static int64_t as_signed(const struct evaluation *state, uint64_t value)
{
	return architecture_is_32_bit(state->registers->architecture) ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct evaluation *state, uint8_t opcode)
{
	uint64_t b = pop(state), a = pop(state);
	int64_t signed_a = as_signed(state, a), signed_b = as_signed(state, b);

	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		return !b ? give_up(state) : signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	case DW_OP_mod:
		return b ? a % b : give_up(state);
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_a >> MIN(b, 63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		return give_up(state);
	}
}

// For the operations that push one value.
static uint64_t compute(struct evaluation *state, uint8_t opcode)
{
	struct cursor *in = &state->in;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(state, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(state, cursor_uleb(in));
	case DW_OP_const1u:
		return cursor_u8(in);
	case DW_OP_const1s:
		return (uint64_t)(int8_t)cursor_u8(in);
	case DW_OP_const2u:
		return cursor_u16(in);
	case DW_OP_const2s:
		return (uint64_t)(int16_t)cursor_u16(in);
	case DW_OP_const4u:
		return cursor_u32(in);
	case DW_OP_const4s:
		return (uint64_t)(int32_t)cursor_u32(in);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return cursor_u64(in);
	case DW_OP_constu:
	case DW_OP_consts:
		return cursor_leb128(in, opcode == DW_OP_consts);
	case DW_OP_dup:
	case DW_OP_over:
		return peek(state, opcode == DW_OP_over);
	case DW_OP_pick:
		return peek(state, cursor_u8(in));
	case DW_OP_deref:
		return load(state, word_bytes(state->registers->architecture));
	case DW_OP_deref_size:
		return load(state, cursor_u8(in));
	case DW_OP_plus_uconst:
		return pop(state) + cursor_uleb(in);
	case DW_OP_neg:
		return -pop(state);
	case DW_OP_not:
		return ~pop(state);
	case DW_OP_abs:
		return as_signed(state, peek(state, 0)) < 0 ? -pop(state) : pop(state);
	default:
		return combine(state, opcode);
	}
}

// Moves the top value down past `count` others.
static void sink_top(struct evaluation *state, size_t count)
{
	uint64_t top = peek(state, 0);

	if (count >= state->depth) {
		give_up(state);
		return;
	}
	uint64_t *bottom = &state->values[state->depth - 1 - count];

	memmove(bottom + 1, bottom, count * sizeof(*bottom));
	*bottom = top;
}

static void operate(struct evaluation *state, uint8_t opcode)
{
	if (opcode == DW_OP_skip || opcode == DW_OP_bra) {
		int16_t distance = (int16_t)cursor_u16(&state->in);

		if (opcode == DW_OP_skip || pop(state))
			cursor_seek(&state->in, state->in.position + (uint64_t)distance);
	} else if (opcode == DW_OP_swap || opcode == DW_OP_rot) {
		sink_top(state, opcode == DW_OP_swap ? 1 : 2);
	} else if (opcode == DW_OP_drop) {
		pop(state);
	} else if (opcode != DW_OP_nop) {
		push(state, compute(state, opcode));
	}
}

bool expression_evaluate(const struct register_rule *rule, const struct registers *registers,
			 struct stack_copy *copy, const uint64_t *initial, uint64_t *result)
{
	struct evaluation state = {.in = cursor_over(rule->expression, rule->expression_size),
				   .registers = registers,
				   .copy = copy};

	if (initial)
		push(&state, *initial);
	for (unsigned count = 0; cursor_left(&state.in); count++) {
		if (count == OPERATIONS_MAX)
			return false;
		operate(&state, cursor_u8(&state.in));
	}
	*result = pop(&state);
	return !state.in.failed;
}
