// Everything that names one binary's addresses: symbols, stubs, a runtime's table and DWARF.
#pragma once

#include "binary/source_location.h"
#include "symbols/debuginfod.h"

struct binary_names_options {
	bool no_inline;             // Read no DWARF, so find neither inlined calls nor lines.
	struct debuginfod *servers; // May be NULL.
};

// `binary` must be loaded, and outlive the result. Each part is read when it is first needed.
struct binary_names *binary_names_new(struct binary *binary, struct binary_names_options options);
void binary_names_free(struct binary_names *names);
DEFINE_AUTO(binary_names)

// `address` is an ELF address. Names other than Ada's are still mangled, and last until the next call.
void binary_names_find(struct binary_names *names, uint64_t address, struct locations *found);
// The variable that holds the address, and how far into it that is; NULL if there is none.
const char *binary_names_find_data(struct binary_names *names, uint64_t address, uint64_t *offset);
