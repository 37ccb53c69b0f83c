// Evaluates the DWARF expressions that call frame information may hold.
#pragma once

#include "model/stack_copy.h"
#include "unwind/rules.h"

// `initial` is pushed first, unless it is NULL. False for an unknown register, unread memory or damage.
bool expression_evaluate(const struct register_rule *rule, const struct registers *registers,
			 struct stack_copy *copy, const uint64_t *initial, uint64_t *result);
