// A linker's symbol as the name that its author wrote.
#pragma once

#include <stdbool.h>

// Heavy templates give longer names than anyone can read. Those are cut, and end in "...".
enum { NAME_BYTES_MAX = 4096 };

struct readable_name {
	char text[NAME_BYTES_MAX];
};

bool is_mangled(const char *symbol);
// Demangles C++, Rust and what language_name() knows, without parameters or hashes, and drops versions
// (`@GLIBC_2.34`) and the marks of a compiler's copies (`.isra.0`, `.cold`). `@plt` stays. Returns
// `out->text`.
const char *demangle(const char *symbol, struct readable_name *out);
