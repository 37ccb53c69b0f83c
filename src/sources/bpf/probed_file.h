// A binary that probes are put into. The kernel gets it by its descriptor, so it is surely the file that was
// read.
//
// A probe stays at its offset when the file is overwritten, as by `cp`, and would corrupt the new code. So
// each holds a lease on its file, which makes whoever opens that for writing wait until the probe is removed.
#pragma once

#include <sys/stat.h>

#include "base/id_map.h"
#include "model/event.h"
#include "sources/bpf/probe_sites.h"

struct bpf_link;
struct bpf_program;

struct probe {
	struct bpf_link *link;
	int fd;           // Of its file. The lease ends when the last of them is closed.
	bool has_lease;   // Some file systems have none, and nor has a file that is open for writing.
	uint64_t version; // From probed_file_version().
};

typedef VECTOR(struct probe) probe_list;

struct probed_file {
	struct binary *binary;
	struct function_search *functions;
	int fd;
	bool has_lease;
	uint64_t version;
};

// Differs between files, and changes when one is written.
uint64_t probed_file_version(const struct stat *status);

// A path that opens the file of an EVENT_MAP, which the caller frees; or NULL if no file is behind it.
char *probed_file_path(const struct event *mapping);
// NULL unless it is an ELF file. `name` is the path by which the process knows it.
struct probed_file *probed_file_open(const char *path, const char *name);
void probed_file_free(struct probed_file *file);
DEFINE_AUTO(probed_file)

// Adds the probe to `probes`.
bool probed_file_attach(const struct probed_file *file, struct bpf_program *program, struct probe_site site,
			bool is_managed, probe_list *probes, struct error *err);
// Removes them from the last to the first, and empties the list. The kernel takes tens of milliseconds for
// each.
void probes_remove(probe_list *probes);
// Removes those whose files have changed or are about to, and their versions from `versions`. True if any
// went.
bool probes_remove_outdated(probe_list *probes, struct id_map *versions);
