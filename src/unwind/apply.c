// The general step from a frame to its caller.
#include "unwind/apply.h"

#include "unwind/expression.h"

struct application {
	const struct registers *callee;
	struct stack_copy *copy;
	uint64_t cfa;
};

static bool read_register(const struct registers *registers, unsigned number, int64_t offset, uint64_t *value)
{
	if (!register_is_known(registers, number))
		return false;
	*value = registers->value[number] + (uint64_t)offset;
	return true;
}

static bool read_saved(const struct application *frame, unsigned number, uint64_t address, uint64_t *value)
{
	const struct registers *callee = frame->callee;

	if (stack_copy_read(frame->copy, address, word_bytes(callee->is_32_bit), value))
		return true;
	// Compilers leave a rule in force after the epilogue has popped its register, and a copy may begin at
	// SP.
	return number != REGISTER_IP && callee->value[REGISTER_SP] - address <= RED_ZONE_BYTES &&
	       address != callee->value[REGISTER_SP] && read_register(callee, number, 0, value);
}

static bool find(const struct application *frame, unsigned number, const struct place *place, uint64_t *value)
{
	uint64_t address = frame->cfa + (uint64_t)place->offset;

	switch (place->kind) {
	case PLACE_SAME:
		return read_register(frame->callee, number, 0, value);
	case PLACE_LINKED:
		if (read_register(frame->callee, number, 0, value) && *value != address)
			return true;
		return read_saved(frame, number, address, value);
	case PLACE_AT_OFFSET:
		return read_saved(frame, number, address, value);
	case PLACE_IS_OFFSET:
		*value = address;
		return true;
	case PLACE_REGISTER:
		return read_register(frame->callee, place->base, place->offset, value);
	case PLACE_AT_REGISTER:
		return read_register(frame->callee, place->base, place->offset, &address) &&
		       read_saved(frame, number, address, value);
	case PLACE_AT_EXPRESSION:
		return expression_evaluate(place, frame->callee, frame->copy, &frame->cfa, &address) &&
		       read_saved(frame, number, address, value);
	case PLACE_IS_EXPRESSION:
		return expression_evaluate(place, frame->callee, frame->copy, &frame->cfa, value);
	default:
		return false;
	}
}

static bool find_cfa(struct application *frame, const struct place *place)
{
	if (place->kind == PLACE_IS_EXPRESSION)
		return expression_evaluate(place, frame->callee, frame->copy, NULL, &frame->cfa);
	if (!read_register(frame->callee, place->base, place->offset, &frame->cfa))
		return false;
	return place->kind == PLACE_REGISTER ||
	       (place->kind == PLACE_AT_REGISTER &&
		stack_copy_read(frame->copy, frame->cfa, word_bytes(frame->callee->is_32_bit), &frame->cfa));
}

bool rules_apply(const struct rules *rules, const struct registers *callee, struct stack_copy *copy,
		 struct registers *caller)
{
	struct application frame = {.callee = callee, .copy = copy};
	uint64_t value;

	if (!find_cfa(&frame, &rules->cfa))
		return false;
	*caller = (struct registers){.is_32_bit = callee->is_32_bit};
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		if (find(&frame, number, &rules->registers[number], &value))
			register_set(caller, number, value);
	if (rules->registers[REGISTER_SP].kind == PLACE_SAME)
		register_set(caller, REGISTER_SP, frame.cfa);
	return register_is_known(caller, REGISTER_SP) && register_is_known(caller, REGISTER_IP);
}
