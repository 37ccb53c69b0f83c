// The machine's processes as /proc shows them now: who descends from whom, and which have a given name.
// dwell's own process and its descendants are never listed, nor are processes that have exited.
#pragma once

#include "os/procfs_parse.h"

// Appends the descendants of `roots`, each after its parent.
void process_tree_list_descendants(const int32_t *roots, size_t root_count, pid_list *pids);

// Appends the processes of that name, the oldest first, but none that descends from another of them.
// A process answers to the name that `ps -e` shows, to the file name in its argv[0], and to its executable's.
void process_tree_list_named(const char *name, pid_list *pids);
// A new string with a process's name that contains `name` in either case, or NULL.
char *process_tree_similar_name(const char *name);
