// Finds a caller's registers by any kind of rule. The walker's fast loop knows only the simple ones.
#include "unwind/apply_rules.h"

#include "unwind/dwarf_expression.h"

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

	if (stack_copy_read(frame->copy, address, word_bytes(callee->architecture), value))
		return true;
	// After an epilogue has popped a register, compilers still say that it is saved, now below SP. A copy
	// that begins at SP lacks that slot, but the register itself holds the value again, unless it
	// still points at the slot, as Go's FP does on arm64.
	return number != REGISTER_IP && callee->value[REGISTER_SP] - address <= RED_ZONE_BYTES &&
	       address != callee->value[REGISTER_SP] && read_register(callee, number, 0, value) &&
	       *value != address;
}

static bool find(const struct application *frame, unsigned number, const struct register_rule *rule,
		 uint64_t *value)
{
	uint64_t address = frame->cfa + (uint64_t)rule->offset;

	switch (rule->kind) {
	case REGISTER_RULE_SAME:
		return read_register(frame->callee, number, 0, value);
	case REGISTER_RULE_LINKED:
		if (read_register(frame->callee, number, 0, value) && *value != address)
			return true;
		return read_saved(frame, number, address, value);
	case REGISTER_RULE_AT_OFFSET:
		return read_saved(frame, number, address, value);
	case REGISTER_RULE_IS_OFFSET:
		*value = address;
		return true;
	case REGISTER_RULE_IS_REGISTER:
		return read_register(frame->callee, rule->base, rule->offset, value);
	case REGISTER_RULE_AT_REGISTER:
		return read_register(frame->callee, rule->base, rule->offset, &address) &&
		       read_saved(frame, number, address, value);
	case REGISTER_RULE_AT_EXPRESSION:
		return expression_evaluate(rule, frame->callee, frame->copy, &frame->cfa, &address) &&
		       read_saved(frame, number, address, value);
	case REGISTER_RULE_IS_EXPRESSION:
		return expression_evaluate(rule, frame->callee, frame->copy, &frame->cfa, value);
	default:
		return false;
	}
}

static bool find_cfa(struct application *frame, const struct register_rule *rule)
{
	if (rule->kind == REGISTER_RULE_IS_EXPRESSION)
		return expression_evaluate(rule, frame->callee, frame->copy, NULL, &frame->cfa);
	if (!read_register(frame->callee, rule->base, rule->offset, &frame->cfa))
		return false;
	return rule->kind == REGISTER_RULE_IS_REGISTER ||
	       (rule->kind == REGISTER_RULE_AT_REGISTER &&
		stack_copy_read(frame->copy, frame->cfa, word_bytes(frame->callee->architecture),
				&frame->cfa));
}

bool rules_apply(const struct rules *rules, const struct registers *callee, struct stack_copy *copy,
		 struct registers *caller)
{
	struct application frame = {.callee = callee, .copy = copy};
	uint64_t value;

	if (!find_cfa(&frame, &rules->cfa))
		return false;
	*caller = (struct registers){.architecture = callee->architecture};
	for (unsigned number = 0; number < register_count(callee->architecture); number++)
		if (find(&frame, number, &rules->registers[number], &value))
			register_set(caller, number, value);
	if (rules->registers[REGISTER_SP].kind == REGISTER_RULE_SAME)
		register_set(caller, REGISTER_SP, frame.cfa);
	return register_is_known(caller, REGISTER_SP) && register_is_known(caller, REGISTER_IP);
}
