// Regular expressions that users type: POSIX extended ones.
#pragma once

#include <regex.h>

#include "base/error.h"

// For regexec() without positions. The caller calls regfree() if it succeeds.
bool pattern_compile(regex_t *regex, const char *pattern, struct error *err);
bool pattern_check(const char *pattern, struct error *err);
