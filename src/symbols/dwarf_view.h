// Hands libdw exactly the sections that we choose, already inflated, and no paths.
// Left to itself it inflates every section, cannot read zstd or packages of split units before 0.191, and
// opens whatever path a binary names: outside the target's root, and waiting for ever on a FIFO.
#pragma once

#include <elfutils/libdw.h>

#include "binary/binary.h"

enum dwarf_part {
	PART_INFO,
	PART_ABBREV,
	PART_STR,
	PART_STR_OFFSETS,
	PART_RNGLISTS,
	PART_SPLIT_COUNT, // A split unit has its own of those above.
	PART_RANGES = PART_SPLIT_COUNT,
	PART_ADDR,
	PART_LINE,
	PART_LINE_STR,
	PART_COUNT,
};

struct dwarf_view {
	struct section parts[PART_COUNT]; // The bytes must outlive the view.
	Dwarf *dwarf;
	Elf *elf;
	struct view_image *image;
};

// Sets the parts to the binary's sections, or to its `.dwo` ones.
void dwarf_view_choose(struct dwarf_view *view, struct binary *binary, bool split);
// Opens `dwarf` over the parts.
bool dwarf_view_open(struct dwarf_view *view);
void dwarf_view_free(struct dwarf_view *view);

// A constant or an offset; 0 where the entry lacks the attribute.
uint64_t dwarf_number(Dwarf_Die *entry, unsigned attribute);
