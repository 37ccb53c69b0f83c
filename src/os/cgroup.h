// Finds cgroups of version 1 and 2, and their processes.
#pragma once

#include "base/error.h"
#include "os/procfs_parse.h"

// Takes a directory, or a path as /proc/PID/cgroup shows it. Returns the directory's absolute path, or NULL.
char *cgroup_find(const char *path, struct error *err);
// The path of the cgroup that says most about the thread, or NULL once it is gone. The caller frees it.
char *cgroup_of_thread(int32_t pid, int32_t tid);
// Appends the processes of the cgroup and of those below it. On failure, errno has the reason.
bool cgroup_list_processes(const char *directory, pid_list *pids);
// The number that /proc/PID/cgroup gives the directory's hierarchy, which is 0 for version 2.
bool cgroup_hierarchy_id(const char *directory, uint32_t *id, struct error *err);
