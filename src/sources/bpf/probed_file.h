// A binary that probes are put into. The kernel gets it by its descriptor, so it is surely the file that was
// read.
#pragma once

#include "model/event.h"
#include "sources/bpf/probe_sites.h"

struct bpf_link;
struct bpf_program;

typedef VECTOR(struct bpf_link *) probe_list;

struct probed_file {
	struct binary *binary;
	struct function_search *functions;
	int fd;
};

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
