// Recognises a binary's code after a program has copied it to other pages at the same addresses, as it does
// to get huge pages.
#pragma once

#include "binary/machine.h"

// Where the binary's code lies that holds `address`, given that `neighbour` maps some other part of the
// binary. False if it has no code there.
bool copied_code_locate(struct binary *binary, const struct mapping_report *neighbour, uint64_t address,
			struct mapping *original);

// Whether `mapping` holds a copy of `original` where they overlap; `copy` is then that part, as the binary's.
// The bytes decide if the thread's memory can be read, which a `tid` of 0 rules out. Otherwise `is_in_use`
// does: that the original cannot have been unloaded to make room for other code.
bool copied_code_find(const struct mapping *original, const struct mapping *mapping, int32_t tid,
		      bool is_in_use, struct mapping *copy);
