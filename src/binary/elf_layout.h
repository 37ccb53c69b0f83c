// What an ELF file's headers say, checked against its size and copied out of it.
#pragma once

#include "base/vector.h"
#include "binary/binary.h"

struct section_header {
	char *name;
	struct section contents; // As in the file, until inflated.
	bool compressed;
	uint8_t *inflated;
};

// A zeroed one is empty.
struct layout {
	Elf *elf;
	enum architecture architecture;
	bool is_32_bit;
	uint64_t entry_address;
	struct build_id build_id;
	const uint8_t *build_id_in_file; // NULL where there is none.
	VECTOR(struct segment) segments;
	VECTOR(struct section_header) sections; // Read on first use.
	bool sections_read;
};

bool layout_read(struct layout *layout, uint8_t *bytes, size_t size, struct error *err);
struct section layout_section(struct layout *layout, const char *name);
void layout_free(struct layout *layout);
