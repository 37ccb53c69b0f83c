// Checks a live process's new mapping against the file that is at its path now.
#pragma once

#include "binary/machine.h"

// The kernel reports a program's path with symlinks resolved, so Debian's redis-server is redis-check-rdb. If
// the same file lies in the same folder under the process's name, this returns that path; otherwise NULL.
char *mapped_file_path_as_run(int root_fd, const struct mapping_report *report, const char *process_name);

// Whether the file has been written since it was mapped, as by a rebuild that got the same inode.
bool mapped_file_is_newer(int root_fd, const struct mapping_report *report);
