// The code that traced processes ran, as blocks. Each is read once for a binary, wherever that is mapped.
#pragma once

#include "binary/machine.h"
#include "pt/arch/blocks.h"

struct function_extent {
	uint64_t start, end; // Equal where unknown.
	bool is_root;        // It has no caller.
};

// Finds the function around an ELF address.
typedef bool function_finder(struct binary *binary, uint64_t address, struct function_extent *function);

// `kcore` holds the kernel's code, and may be NULL. It and `machine` must last while blocks are asked for.
struct code_cache *code_cache_new(struct machine *machine, struct binary *kcore,
				  function_finder *find_function);
void code_cache_free(struct code_cache *code);

// The mapping that a block was last found in. Zero it when the process or its mappings may have changed.
struct mapped_code {
	struct mapping mapping;
	struct code_file *file;
};

static inline bool mapped_code_holds(const struct mapped_code *mapped, uint64_t address)
{
	return address - mapped->mapping.start < mapped->mapping.end - mapped->mapping.start;
}

// The block that starts at a runtime address, or NULL. It lasts as long as `code`.
struct block *code_block(struct code_cache *code, int32_t pid, uint64_t address, struct mapped_code *mapped);
// The function around a runtime address, in runtime addresses.
bool code_function(struct code_cache *code, int32_t pid, uint64_t address, struct function_extent *function);
// Whether a program starts at this runtime address.
bool code_is_entry(struct code_cache *code, int32_t pid, uint64_t address);

// The code that the trace ran through but that could not be read.
struct missing_code {
	size_t binaries;
	const struct binary *first_binary;
	bool kernel, generated;
};

struct missing_code code_missing(const struct code_cache *code);
