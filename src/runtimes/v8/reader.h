// V8's JIT reader.
#pragma once

#include "runtimes/v8/builtins.h"
#include "runtimes/v8/identity.h"

struct v8_reader {
	struct jit_reader base;
	struct jit_target target;
	struct v8_heap heap;
	struct v8_builtins builtins;
	struct v8_identities identities;
	uint64_t tried_ns; // When the builtins were last looked for.
	char *problem;
};

// NULL unless the binary holds V8.
struct jit_reader *v8_open_reader(const struct jit_target *target);
// One that has no builtins yet.
struct v8_reader *v8_reader_new(const struct jit_target *target, const struct v8_layout *layout);
