// Finds the Code object that holds an address.
#pragma once

#include "runtimes/v8/functions.h"

enum v8_code_kind {
	V8_CODE_OTHER,
	V8_CODE_TRAMPOLINE, // A copy of the interpreter's entry, as --interpreted-frames-native-stack makes.
	V8_CODE_REGEXP,
	V8_CODE_BASELINE,  // Sparkplug's.
	V8_CODE_OPTIMIZED, // Maglev's or TurboFan's.
};

struct v8_code {
	v8_object holder; // The object that the instructions lie in.
	uint64_t start;
	uint32_t size;
	enum v8_code_kind kind;
	bool is_maglev;
	v8_object data, positions;
	// For optimized code: the outermost function, and a number that no other compilation in its isolate
	// has.
	v8_object shared;
	uint32_t optimization_id;
};

// False unless `holder` is an object with instructions, one of which is at `address`.
bool v8_read_code(struct v8_heap *heap, v8_object holder, uint64_t address, struct v8_code *code);
bool v8_find_code(struct v8_heap *heap, uint64_t address, struct v8_code *code);

// These read optimized code's deoptimization data. It has an entry for each place where the code can be left.
v8_object v8_literal(struct v8_heap *heap, const struct v8_code *code, uint64_t index);
uint32_t v8_entry_field(struct v8_heap *heap, const struct v8_code *code, uint64_t entry, unsigned field);
