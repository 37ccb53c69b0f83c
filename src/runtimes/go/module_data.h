// Finds Go's table of functions in a binary.
#pragma once

#include "binary/binary.h"
#include "runtimes/go/pclntab.h"

// False for a binary without Go code. The table lasts as long as the binary.
bool go_binary_load_table(struct binary *binary, struct go_table *table);
