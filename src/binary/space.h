// Changes to one process's list of mappings.
#pragma once

#include "base/vector.h"
#include "binary/machine.h"

typedef VECTOR(struct mapping) mapping_list;

// Cuts whatever the mapping overlaps out of the list, and puts it in its place.
void space_insert(mapping_list *list, struct mapping mapping);
