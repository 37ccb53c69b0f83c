// Works out a caller's registers by a frame's rules.
#pragma once

#include "model/stack_copy.h"
#include "unwind/rules.h"

// False unless the caller's SP and IP are found. Any other register that cannot be found becomes unknown.
bool rules_apply(const struct rules *rules, const struct registers *callee, struct stack_copy *copy,
		 struct registers *caller);
