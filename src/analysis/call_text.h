// What a slow system call gave, in words.
#pragma once

#include "model/profile.h"

// False for a call that has not returned, or whose back end could not see what it gave.
bool call_has_result(const struct call *call);
// The errno that it failed with, or 0.
int call_errno(const struct call *call);
// "ENOENT". NULL without an errno, and for one without a name.
const char *call_error_name(const struct call *call);

// The caller frees both.
// `12`, `0x7f3a1000` for an address, `-1 EAGAIN`, or `?` where it is not known.
char *call_result_text(const struct catalog *catalog, const struct call *call);
// `read(3</tmp/a>, 4096) = -1 EAGAIN`
char *call_text(const struct catalog *catalog, const struct call *call);
