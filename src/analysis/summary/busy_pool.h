// The verdict's sentence on a runtime's pool of threads that has none to spare.
#pragma once

#include "analysis/summary/verdict.h"

// Jobs that queue for such a pool are on no thread, so no wait shows them.
void say_busy_pool(struct verdict *verdict, const struct overview *overview);
