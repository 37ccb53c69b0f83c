// Says why a selection is empty.
#pragma once

#include "analysis/selection/selection.h"

// Names, on standard error, the filter that matches nothing, and lists what the recording has instead.
void explain_empty_selection(const struct selection *selection);
