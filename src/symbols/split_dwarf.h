// Opens the part of a compilation unit that -gsplit-dwarf left in a .dwo file, or that was packed in a .dwp.
#pragma once

#include "symbols/dwarf_view.h"

// Where split units are looked for: beside the program, and where they were compiled.
struct split_search {
	struct binary *program;
	const struct dwarf_view *skeletons;
	struct binary *package; // PROGRAM.dwp, or NULL. The caller frees it.
	bool tried_package;
};

struct split_unit {
	struct binary *file; // NULL for a unit of the package.
	struct dwarf_view view;
	Dwarf_Die root;
	Dwarf_Addr base_address;
};

// NULL unless a unit with the skeleton's ID is found.
struct split_unit *split_unit_open(struct split_search *search, Dwarf_Die *skeleton);
void split_unit_free(struct split_unit *unit);
DEFINE_AUTO(split_unit)

// dwarf_ranges() for an entry of the unit.
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, ptrdiff_t offset,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
