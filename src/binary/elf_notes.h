// Reads ELF notes, from a file or from sysfs.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"

// Returns where the ID's bytes lie, or NULL, leaving `build_id` alone, if no note has one.
const uint8_t *notes_find_build_id(struct cursor notes, uint64_t alignment, struct build_id *build_id);
