// Ready-made chains of return addresses: whether they are whole, and how they join a walk.
#pragma once

#include "unwind/walker.h"

// The chain as frames, without SP, that are valid until the walker's next walk. Where the stack has a copy
// too, the better of the two, or both where they provably join. With `drops_strays`, a caller outside every
// mapping ends the chain; otherwise it is kept, without a mapping.
struct walk chain_walk(struct walker *walker, struct address_space space, const struct raw_stack *stack,
		       bool drops_strays);
