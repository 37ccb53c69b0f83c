// Parses the lines of /tmp/perf-PID.map: `START SIZE NAME`, with the numbers in hexadecimal.
#pragma once

#include "base/cursor.h"
#include "symbols/jit_code.h"

// Adds each line as code that was not there before `since_ns`, and returns how many lines were malformed.
// It stops before a last line without a newline, which may be half written, unless `is_complete`.
size_t perf_map_parse(struct jit_code *code, struct cursor *in, uint64_t since_ns, bool is_complete);
