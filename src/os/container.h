// Tells from a cgroup's path which container it belongs to. No container engine is asked.
#pragma once

#include "base/id_map.h"

// The names found so far. A zeroed one is empty.
struct container_names {
	struct id_map by_id;
	const char *root; // The folder that holds /var, if that is not this machine's own.
};

void container_names_free(struct container_names *names);
// The container's name where its engine has left that on the disk, otherwise its ID as `docker ps` shows it.
// NULL outside containers. Untrusted; the caller frees it.
char *container_of_cgroup(struct container_names *names, const char *cgroup);
