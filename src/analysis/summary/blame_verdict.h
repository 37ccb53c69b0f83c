// The verdict's sentence on who kept others waiting.
#pragma once

#include "analysis/summary/overview.h"

// Adds nothing where the blockers were in no one place, or only happened to end the wait.
void say_blame(struct verdict *verdict, const struct overview *overview, const struct blame_summary *cause);
