// Names kernel addresses: the running kernel's, or a recorded one's that is provably the same.
#pragma once

#include "binary/machine.h"

struct kernel_names *kernel_names_new(void);
void kernel_names_free(struct kernel_names *names);

// Where a perf.data was recorded, which stands in for a missing build ID.
void kernel_names_set_origin(struct kernel_names *names, const char *host, const char *release);
// Starts to read /proc/kallsyms on another thread. The kernel takes tens of milliseconds to write it.
void kernel_names_prefetch(struct kernel_names *names);
// Opens perf's cached copy for the recorded kernel, or else does the same if that kernel is the running one.
void kernel_names_prefetch_recorded(struct kernel_names *names, struct address_space space);
// Uses this text, which it takes over, as the symbols of the recorded kernel.
void kernel_names_use(struct kernel_names *names, char *text);

// These give NULL where there is no name. A name lasts until the next call.
const char *kernel_names_find(struct kernel_names *names, uint64_t address);
// `space` is where the recorded kernel and its modules lay.
const char *kernel_names_find_recorded(struct kernel_names *names, struct address_space space,
				       uint64_t address);

// Why addresses that were asked for had no names, or NULL.
const char *kernel_names_problem(const struct kernel_names *names);
