// Finishes the walk of a leaf whose return address is in the link register, where that register is unknown.
#pragma once

#include "unwind/recover_register.h"

enum walk_end recover_link_register(struct walker *walker, const struct registers *registers,
				    trial_walk walk_on);
