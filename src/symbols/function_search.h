// Finds a binary's functions by name, and by address. It needs symbols, or a runtime's own table.
#pragma once

#include "base/vector.h"
#include "binary/binary.h"

struct function_extent {
	uint64_t start, end; // ELF addresses.
	bool is_managed;     // A runtime's table describes it, and its stack may move.
};

typedef VECTOR(struct function_extent) function_extents;

// `binary` is loaded, and must outlive it.
struct function_search *function_search_new(struct binary *binary);
void function_search_free(struct function_search *search);
DEFINE_AUTO(function_search)

// Appends each function that reports call by this name, or that has it as its symbol. There may be several,
// as overloads and a compiler's copies are. Parts that were split off a function are left out.
void function_search_by_name(struct function_search *search, const char *name, function_extents *found);
// The function, or part of one, that holds the address. False if there is none.
bool function_search_by_address(struct function_search *search, uint64_t address,
				struct function_extent *found);
