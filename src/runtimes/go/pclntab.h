// Names, inlines and lines from the table that Go's runtime keeps even in stripped binaries (Go 1.18 and
// later).
#pragma once

#include "base/cursor.h"
#include "binary/source_location.h"

struct go_table {
	struct cursor names, unit_files, files, values, functions;
	uint64_t function_count;
	uint8_t word_bytes, instruction_bytes;
	bool since_1_20;

	// The caller sets these two from the runtime's `moduledata`, where it can.
	uint64_t text_address;
	struct cursor function_data; // From `gofunc` on. Without it, inlined calls are not found.
};

// False unless `in` starts with a table of a known version.
bool go_table_parse(struct go_table *table, struct cursor in);
// False where no Go function holds the ELF address.
bool go_table_find(const struct go_table *table, uint64_t address, struct locations *found);

// What unwinding needs to know at an address.
struct go_frame {
	const char *function;
	uint64_t function_address, function_end;
	uint32_t depth_bytes; // How far SP lies below where it was at the function's entry.
	bool writes_sp;       // The function moves SP in ways that the depth does not follow.
	uint8_t function_id;  // Marks special kinds of function. Each release numbers them anew.
};

bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *frame);
// Whether a signal handler makes it look as if the interrupted instruction had called the function.
bool go_frame_is_injected(const struct go_frame *frame);
// 0 if there is none of that name. It searches them all.
uint64_t go_table_function_address(const struct go_table *table, const char *name);

static inline uint64_t go_table_word(const struct go_table *table, struct cursor *in)
{
	return table->word_bytes == 8 ? cursor_u64(in) : cursor_u32(in);
}
