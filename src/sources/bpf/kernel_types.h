// Cuts the kernel's BTF down to the types that a BPF object reads. libbpf goes through all of the kernel's
// types once for each of the object's, which would otherwise be half of dwell's time to start.
#pragma once

#include <stddef.h>

#include "base/error.h"

struct btf;

// Writes BTF with each of the kernel's structs that `own` has a namesake of, and what those contain.
// Where it cannot be written, `fd` becomes the kernel's whole BTF.
bool kernel_types_write(int fd, const struct btf *own, struct error *err);

struct kernel_member {
	const char *type, *name;
};

// Whether the file that was so written has all of these.
bool kernel_types_have(const char *path, const struct kernel_member *members, size_t count);
