// Checks the records of a recording's chunks and adds them to a profile.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "model/profile.h"

// Start with a new profile and the rest zeroed.
struct record_reader {
	struct profile *profile;
	uint64_t allowance_bytes; // The caller adds to it; records use it up as they take memory.
	bool over_limit;          // The failure was a limit, not damage.
	bool has_info;
	bool at_end; // The last record was the end mark.

	VECTOR(uint32_t) depths;       // Of each stack.
	VECTOR(struct symbol) symbols; // Of the frame being named.
	struct id_map open_waits;      // By thread: its last unfinished span's index, plus one.
	struct id_map notes;
};

// Takes from the allowance, or fails with `over_limit`.
bool records_spend(struct record_reader *reader, uint64_t count, uint64_t bytes_each, struct error *err);
// On failure the profile is still valid, with the rows before the bad one.
bool records_read(struct record_reader *reader, struct cursor chunk, struct error *err);
// Settles what only the whole file can tell, and hands over the finished profile.
struct profile *records_finish(struct record_reader *reader);
void record_reader_free(struct record_reader *reader);
DEFINE_AUTO_VALUE(record_reader)
