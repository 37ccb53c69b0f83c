// Detects the kernel's `lockdown=confidentiality`, which forbids tracing even to root.
#pragma once

#include "base/error.h"

// False under that lockdown, with an error that says that it forbids `what`.
bool lockdown_allows(const char *what, struct error *err);
