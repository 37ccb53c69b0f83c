// Spells a function's name the same way, whether it was read from the process or from a perf map.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The path of a `file://` URL, or the text itself.
const char *v8_script_path(const char *script_name);
// As `parse (acorn/dist/acorn.js)` or `(anonymous server.js:12)`. `function` may be empty and `path` NULL.
void v8_format_name(char *text, size_t size, const char *function, const char *path, uint32_t line);
