// What is particular to each runtime: how it spells names, and which flag makes it write them.
#pragma once

#include "binary/location.h"
#include "symbols/demangle.h"

struct jit_name {
	struct readable_name function, file;
};

// Takes V8's `JS:*parse /app/a.js:12:3` apart, so that every tier of a function has one name.
// Other runtimes' names are kept whole. The result points into `storage`.
struct location jit_runtime_location(const char *name, struct jit_name *storage);

// What the user must do for the program with this name or path to write a map.
const char *jit_runtime_advice(const char *program);
