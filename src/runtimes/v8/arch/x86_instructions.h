// Recognises the few x86-64 instructions with which V8's code calls, makes its frames and returns.
#pragma once

#include <stddef.h>

#include "model/arch/registers.h"

enum {
	V8_TRAP = 0xcc, // int3, which no thread is ever interrupted at.
	V8_CLOSURE_REGISTER = REGISTER_DI,
	V8_CALL_BYTES_MAX = 7,
	V8_EPILOGUE_BYTES_MAX = 48,
};

// The offset of the first `push %rbp; mov %rsp, %rbp`, or `size`.
size_t v8_find_prologue(const uint8_t *code, size_t size);
// Whether these bytes, which lie before `return_address`, end with a call. `target` is 0 for an indirect one.
bool v8_ends_with_call(const uint8_t before[V8_CALL_BYTES_MAX], uint64_t return_address, uint64_t *target);

// Where code that is outside its frame has its return address.
struct v8_return_place {
	bool is_in_register;
	unsigned number; // Of the register, or of the word from SP.
};

// False unless the instructions that come next show that FP is still, or again, the caller's.
bool v8_find_return_place(const uint8_t code[V8_EPILOGUE_BYTES_MAX], struct v8_return_place *place);
