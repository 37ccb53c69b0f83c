// Rules from .sframe, versions 1 to 3.
#pragma once

#include "base/cursor.h"
#include "binary/binary.h"
#include "unwind/rules.h"

// A zeroed one finds nothing.
struct sframe {
	struct cursor functions, rows;
	uint64_t address, functions_address;
	uint32_t function_count;
	uint8_t version, flags;
	int8_t return_address_offset; // On x86-64, where it is fixed.
	enum architecture architecture;
};

bool sframe_open(struct sframe *table, struct section section, enum architecture architecture,
		 struct error *err);
bool sframe_function_range(const struct sframe *table, uint64_t address, struct address_range *range);
bool sframe_rules(const struct sframe *table, uint64_t address, struct rules *rules);
