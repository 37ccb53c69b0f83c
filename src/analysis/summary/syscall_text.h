// What a slow system call gave, in words.
#pragma once

#include "model/profile.h"

// False for a call that has not returned, or whose back end could not see what it gave.
bool syscall_has_result(const struct slow_syscall *call);
// The errno that it failed with, or 0.
int syscall_errno(const struct slow_syscall *call);
// "ENOENT". NULL without an errno, and for one without a name.
const char *syscall_error_name(const struct slow_syscall *call);

// The caller frees both.
// `12`, `0x7f3a1000` for an address, `-1 EAGAIN`, or `?` where it is not known.
char *syscall_result_text(const struct catalog *catalog, const struct slow_syscall *call);
// `read(3</tmp/a>, 4096) = -1 EAGAIN`
char *syscall_text(const struct catalog *catalog, const struct slow_syscall *call);
