// The kernel's functions, from text in the form of /proc/kallsyms.
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"
#include "binary/file_image.h"

// The kernel's own limit is 512 for a name, and 56 for a module's.
enum { KALLSYMS_LINE_BYTES_MAX = 1024 };

// A zeroed one is empty. Hidden addresses, which read as 0, give no symbols.
struct kallsyms {
	uint64_t text_address,
		stext_address; // Of `_text` and `_stext`, by which perf.data files place a kernel.

	struct cursor kernel, modules; // Each in order of address.
	char *text, *sorted_modules;
	struct image image;
	char name[KALLSYMS_LINE_BYTES_MAX + 1];
};

// Takes over `text`, which is allocated and ends in a NUL.
void kallsyms_take_text(struct kallsyms *symbols, char *text);
// Takes only the kernel's own symbols from a file, which the caller still closes. They hold in any boot.
bool kallsyms_map_kernel(struct kallsyms *symbols, int fd);
void kallsyms_free(struct kallsyms *symbols);
DEFINE_AUTO_VALUE(kallsyms)

bool kallsyms_has_addresses(const struct kallsyms *symbols);
// The function that holds the address, or NULL. The name lasts until the next call.
const char *kallsyms_find(struct kallsyms *symbols, uint64_t address);
