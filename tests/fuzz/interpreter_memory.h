// What the fuzz targets of interpreters share: a process made of the input, and a check of its stacks.
#pragma once

#include <assert.h>

#include "runtimes/interpreter.h"

// The input repeats through the address space, so that nearly every pointer leads somewhere. `context` is
// a cursor over it.
static inline size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct cursor *memory = context;

	for (size_t done = 0, step; done < size; done += step) {
		size_t start = (address + done) % memory->size;

		step = memory->size - start < size - done ? memory->size - start : size - done;
		memcpy((char *)bytes + done, memory->bytes + start, step);
	}
	return address >> 47 ? 0 : size;
}

static inline void check(const struct interpreted_stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const char *name = interpreted_text(stack, stack->frames[i].name);
		const char *file = interpreted_text(stack, stack->frames[i].file);

		assert(name + strlen(name) < (const char *)stack + stack->size);
		assert(file + strlen(file) < (const char *)stack + stack->size);
	}
}
