// Finds what stalls a runtime that runs all its work on one thread, as shares of that thread's own time.
#pragma once

#include "analysis/summary/overview.h"

// Adds a sentence if one place blocked an event loop, and another if the collector paused the program.
void say_runtime_stalls(struct verdict *verdict, const struct overview *overview);
