// What is known of each address of generated code that has been met: its blob, its name and its frame.
#pragma once

#include "runtimes/hotspot/arch/instructions.h"
#include "runtimes/hotspot/methods.h"

// All that is kept of one process's code. Zero all but `jvm`.
struct jvm_code {
	struct jvm jvm;
	struct code_cache cache;
	struct methods methods;
	struct id_map sites;
	struct arena arena;
	VECTOR(struct codelet) codelets;
	uint64_t call_stub_return, return_barrier;
};

struct code_site {
	const struct blob *blob;
	uint64_t id; // 0 in the interpreter, whose frames say what they run, and where the methods are gone.

	// For a return address.
	bool follows_call;
	bool calls_java;     // The compiler has described it, or it is of a kind that needs no description.
	bool is_deoptimized; // It stands in for the true one, which is in the frame.
	uint64_t call_target;

	struct code_path path;        // Where the code was interrupted, outside the interpreter.
	enum interpreter_phase phase; // In the interpreter.
	struct elf_range stub;        // Its extent, among several in a blob; otherwise the blob's.
};

// Forgets all that has been read but the layout.
void jvm_code_clear(struct jvm_code *code);
// Roughly how much memory it holds.
size_t jvm_code_bytes(const struct jvm_code *code);
// NULL outside the code cache, and where the code of that time is gone.
const struct code_site *sites_find(struct jvm_code *code, uint64_t address, bool is_return, uint64_t time_ns);
