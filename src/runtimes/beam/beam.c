// Erlang's virtual machine, which runs each Erlang process on a stack of its own.
#include "runtimes/registry.h"

// With +JPperf, JIT code links its frames. A process starts with a frame pointer of 0, which its first
// function saves beside a return address into the JIT code that ends the process.
static bool reaches_own_root(const struct jit_walk *walk)
{
	uint64_t start, end, saved_fp;

	if (walk->count < 2 || !walk->linked_frame(walk->context, walk->count - 2, &start, &end))
		return false;
	return walk->read_word(walk->context, end - 2 * sizeof(uint64_t), &saved_fp) && !saved_fp &&
	       walk->returns_to_jit(walk->context, end - sizeof(uint64_t));
}

const struct runtime beam_runtime = {
	.name = "Erlang",
	.file_prefixes = (const char *const[]){"beam", NULL},
	.reaches_own_root = reaches_own_root,
	.jit_names_advice = "run erl with +JPperf true",
};
