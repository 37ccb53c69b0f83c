// A slow system call as one phrase.
#pragma once

#include "model/profile.h"

// `read(3</tmp/a>, 4096) = -1 EAGAIN`, with `= ?` where the result is not known. The caller frees it.
char *call_text(const struct catalog *catalog, const struct call *call);
