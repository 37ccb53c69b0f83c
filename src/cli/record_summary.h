// The few lines that end `dwell record`.
#pragma once

#include "model/profile.h"

// `head` has the recording's catalog and info. Its threads and spans are read back from `path`.
void print_record_summary(const struct profile *head, const char *path, uint64_t file_bytes, bool rotated);
