// The pieces of code that a runtime has generated, over time. A zeroed table is empty.
#pragma once

#include <stdbool.h>

#include "base/intern.h"

enum {
	// A large service compiles some hundred thousand functions. These bound the memory that a file can
	// take.
	JIT_PIECES_MAX = 1 << 22,
	JIT_NAME_BYTES_MAX = 4000, // Just under NAME_BYTES_MAX.
	JIT_ALL_NAMES_BYTES_MAX = 1 << 28,
};

struct jit_piece {
	uint64_t start, size;
	uint64_t since_ns; // It was not there before this.
	const char *name;
};

struct jit_code {
	VECTOR(struct jit_piece) pieces; // In order of arrival.
	VECTOR(struct jit_link) links;
	struct id_map buckets;
	struct intern_table names;
	size_t name_bytes;
	bool overflowed; // A limit was reached, and pieces were dropped.
};

// The name is copied, and cut to the limit.
void jit_code_add(struct jit_code *code, struct jit_piece piece, size_t name_length);
// The piece that was at the address at that time: the last to arrive by then, or failing that the first
// after. NULL if there is none. Of two with the same time, the later line wins. The result is valid until the
// next addition.
const struct jit_piece *jit_code_find(const struct jit_code *code, uint64_t address, uint64_t time_ns);
void jit_code_free(struct jit_code *code);
DEFINE_AUTO_VALUE(jit_code)
