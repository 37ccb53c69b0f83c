// Inlined calls and source lines from DWARF. A compilation unit is indexed when an address first falls in it.
#pragma once

#include "binary/binary.h"
#include "binary/source_location.h"

// The languages whose symbols can be mistaken for each other's. LANGUAGE_OTHER also stands for "unknown".
enum source_language { LANGUAGE_OTHER, LANGUAGE_C, LANGUAGE_ADA, LANGUAGE_FORTRAN };

// `debug` holds the DWARF and may be `program` itself; `shared` is the file that dwz moved parts to, or NULL.
// All must outlive the index. NULL where the DWARF cannot be read.
struct dwarf_index *dwarf_index_new(struct binary *program, struct binary *debug, struct binary *shared);
void dwarf_index_free(struct dwarf_index *index);
DEFINE_AUTO(dwarf_index)

// Finds nothing for an address outside all units. Names are still mangled.
enum source_language dwarf_index_find(struct dwarf_index *index, uint64_t address, struct locations *found);
