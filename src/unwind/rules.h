// How to get a caller's registers at one address: what every kind of unwind table is translated to.
#pragma once

#include <stddef.h>

#include "model/arch/registers.h"

enum register_rule_kind {
	REGISTER_RULE_SAME,
	REGISTER_RULE_UNDEFINED,
	REGISTER_RULE_AT_OFFSET,     // Saved at the CFA plus `offset`.
	REGISTER_RULE_IS_OFFSET,     // The CFA plus `offset`.
	REGISTER_RULE_IS_REGISTER,   // The value of `base` plus `offset`.
	REGISTER_RULE_AT_REGISTER,   // Saved at that address.
	REGISTER_RULE_AT_EXPRESSION, // Saved at the address that the expression gives.
	REGISTER_RULE_IS_EXPRESSION,
	REGISTER_RULE_LINKED, // As REGISTER_RULE_AT_OFFSET if the register points at that slot, and otherwise
			      // the same.
};

struct register_rule {
	uint16_t kind; // enum register_rule_kind
	uint16_t base;
	uint32_t expression_size;
	union {
		int64_t offset;
		const uint8_t *expression;
	};
};

enum rule_flag {
	RULE_INTERRUPTS = 1,     // The caller was interrupted: its IP is not a return address.
	RULE_SWITCHES_STACK = 2, // The caller's frame may lie on another stack.
	RULE_LOWEST_CFA = 4,     // The frame may end above the CFA that the rules give.
};

// Has no padding, so that equal rules can be shared. The CFA is the caller's SP, unless SP has a rule.
struct rules {
	struct register_rule
		cfa; // REGISTER_RULE_IS_REGISTER, REGISTER_RULE_AT_REGISTER or REGISTER_RULE_IS_EXPRESSION.
	struct register_rule registers[REGISTER_COUNT];
	uint32_t flags;        // enum rule_flag
	uint32_t architecture; // enum architecture
};

struct address_range {
	uint64_t start, end;
};

// Whether jumps lead from one address to another.
enum reach { REACH_NEVER = 1, REACH_PERHAPS, REACH_SURELY };

static inline struct register_rule register_rule_at(int64_t offset)
{
	return (struct register_rule){.kind = REGISTER_RULE_AT_OFFSET, .offset = offset};
}

static inline struct register_rule register_rule_in(unsigned number)
{
	return (struct register_rule){.kind = REGISTER_RULE_IS_REGISTER, .base = number};
}

// The size of a frame at its function's first instruction.
static inline int64_t pushed_by_call(enum architecture architecture)
{
	return has_link_register(architecture) ? 0 : word_bytes(architecture);
}

// Whether the rules are those that hold at a 64-bit function's first instruction.
static inline bool rules_are_frameless(const struct rules *rules)
{
	const struct register_rule *ip = &rules->registers[REGISTER_IP];

	if (rules->flags || architecture_is_32_bit(rules->architecture) ||
	    rules->cfa.kind != REGISTER_RULE_IS_REGISTER || rules->cfa.base != REGISTER_SP ||
	    rules->cfa.offset != pushed_by_call(rules->architecture))
		return false;
	return has_link_register(rules->architecture)
		       ? ip->kind == REGISTER_RULE_IS_REGISTER && ip->base == REGISTER_LINK
		       : ip->kind == REGISTER_RULE_AT_OFFSET && ip->offset == -rules->cfa.offset;
}

// Whether the frame holds a frame record: the caller's FP, and above it the return address.
static inline bool rules_save_record(const struct rules *rules)
{
	const struct register_rule *fp = &rules->registers[REGISTER_FP], *ip = &rules->registers[REGISTER_IP];

	return fp->kind == REGISTER_RULE_AT_OFFSET && ip->kind == REGISTER_RULE_AT_OFFSET &&
	       (uint64_t)fp->offset + word_bytes(rules->architecture) == (uint64_t)ip->offset;
}

// A frame that ends `offset` above the register `base`, with the return address in its top word.
static inline struct rules rules_for_frame(unsigned base, int64_t offset, enum architecture architecture)
{
	return (struct rules){.cfa = {.kind = REGISTER_RULE_IS_REGISTER, .base = base, .offset = offset},
			      .registers[REGISTER_IP] = register_rule_at(-(int64_t)word_bytes(architecture)),
			      .architecture = architecture};
}

// For code that does not say where it saves the registers other than these three.
static inline void rules_forget_others(struct rules *rules)
{
	for (unsigned number = 0; number < register_count(rules->architecture); number++)
		if (number != REGISTER_SP && number != REGISTER_FP && number != REGISTER_IP)
			rules->registers[number].kind = REGISTER_RULE_UNDEFINED;
}

static inline struct rules rules_for_frame_pointer(enum architecture architecture)
{
	int64_t size = 2 * word_bytes(architecture);
	struct rules rules = rules_for_frame(REGISTER_FP, size, architecture);

	rules.registers[REGISTER_FP] = register_rule_at(-size);
	// arm64 lets a function put its frame record anywhere in its frame.
	rules.flags = has_link_register(architecture) ? RULE_LOWEST_CFA : 0;
	rules_forget_others(&rules);
	return rules;
}
