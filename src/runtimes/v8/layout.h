// Where one build of V8 keeps what dwell reads.
#pragma once

#include "binary/binary.h"

// Offsets count from an object's start, indexes from an array's first element.
enum v8_fact {
	V8_TYPE_BYTECODE,
	V8_TYPE_CODE,
	V8_TYPE_DEBUG_INFO,
	V8_TYPE_INSTRUCTIONS, // Absent where a Code object holds its instructions itself.
	V8_TYPE_INTERPRETER_DATA,
	V8_TYPE_ODDBALL, // `undefined` and the like.
	V8_TYPE_SCOPE_INFO,
	V8_TYPE_SCRIPT,
	V8_TYPE_SHARED,
	V8_TYPE_SHARED_WRAPPER,
	V8_TYPE_TRUSTED_BYTES,

	V8_FUNCTION_SHARED,
	V8_SHARED_NAME,
	V8_SHARED_SCRIPT,
	V8_SHARED_FLAGS,
	V8_SCOPE_FIRST_VARIABLE_INDEX,

	V8_CODE_DATA, // Deoptimization data, or for baseline code the bytecode.
	V8_CODE_POSITIONS,
	V8_CODE_START,
	V8_CODE_SIZE,
	V8_CODE_FLAGS,
	V8_KIND_REGEXP,
	V8_KIND_BASELINE,
	V8_POSITION_FLAG_BITS, // Below each step in a table of source positions.
	V8_SAFEPOINT_COUNT,    // In the header of Maglev's table.

	V8_DEOPT_LITERALS_INDEX,
	V8_DEOPT_ID_INDEX,
	V8_DEOPT_INLININGS_INDEX,

	V8_BUILTIN_ROW_BYTES, // In the table of where each builtin lies.
	V8_FACT_COUNT,
};

struct v8_layout {
	uint32_t major, minor;
	uint32_t at[V8_FACT_COUNT]; // 0 for what this version does not have.
	// A digit for each opcode of a translation; NULL where Node.js has no Maglev.
	const char *operand_counts;
	enum architecture architecture;
};

// False if the binary does not hold V8.
bool v8_read_version(struct binary *binary, struct v8_layout *layout);
// Fills in the rest. False for a version or a kind of build that dwell does not know.
bool v8_read_layout(struct binary *binary, struct v8_layout *layout);
