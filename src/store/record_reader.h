// Checks the records of a recording's chunks and adds them to a profile.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "model/profile.h"
#include "store/sample_thinning.h"

// Start with a new profile and the rest zeroed.
struct record_reader {
	struct profile *profile;
	// Two allowances, which the caller adds to and records use up. The first is for what the profile
	// keeps. That cannot be tied to the file's size, as the stacks of a recursive program pack to almost
	// nothing. The second is for what is skipped or replaced, of which no recorder writes much.
	uint64_t memory_bytes, waste_bytes;
	bool over_limit; // The failure was a limit, not damage.
	bool has_info;
	bool at_end; // The last record was the end mark.

	VECTOR(uint32_t) depths;       // Of each stack.
	VECTOR(struct symbol) symbols; // Of the frame being named.
	VECTOR(target_id) targets;     // By their number in the file, less one.
	struct id_map open_waits;      // By thread: its last unfinished interval's index, plus one.
	struct id_map notes;
	struct sample_thinning thinning;
};

// On failure the profile is still valid, with the rows before the bad one.
bool records_read(struct record_reader *reader, struct cursor chunk, struct error *err);
// Settles what only the whole file can tell, and hands over the finished profile.
struct profile *records_finish(struct record_reader *reader);
void record_reader_free(struct record_reader *reader);
DEFINE_AUTO_VALUE(record_reader)
