// What the path in a report of a mapping tells.
#pragma once

#include "binary/machine.h"

bool report_is_anonymous(const struct mapping_report *report);
bool report_is_memfd(const struct mapping_report *report);
// A runtime maps its jitdump only so that a profiler learns the path.
bool report_is_jitdump(const struct mapping_report *report);
// Without the " (deleted)" that the kernel may add. The report must have a path.
size_t report_path_length(const struct mapping_report *report);
// Equal for reports that put the same file at the same place, even of different parts of it, and whether they
// come from perf or from /proc. 0 for anonymous memory.
uint32_t report_fingerprint(const struct mapping_report *report);
