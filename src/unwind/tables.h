// A binary's unwind tables, compiled into a step for each address as it first occurs.
#pragma once

#include "base/id_map.h"
#include "binary/binary.h"
#include "model/options.h"
#include "unwind/rules.h"

enum step_kind {
	STEP_SIMPLE,  // The fields of the step say all that the next frame needs.
	STEP_GENERAL, // Its rules must be applied.
	STEP_ROOT,
	STEP_UNKNOWN,      // Neither tables nor the code give rules.
	STEP_SYSTEM_STACK, // Go code without a frame, which may have moved to another stack.
	STEP_NO_BINARY,
	STEP_UNSUPPORTED,
};

// How to get from one address to its caller.
struct step {
	int32_t cfa_offset;
	int16_t fp_offset;       // From the CFA to the caller's FP; 0 where FP is left alone.
	uint8_t kind;            // enum step_kind
	bool from_fp : 1;        // The CFA counts from FP, not SP.
	bool is_return_site : 1; // A call precedes it, or it is known to be returned to without one.
	bool is_not_called : 1;  // The latter: the byte before it belongs to other code.
	bool is_after_clone : 1;
	bool is_from_table : 1;
	bool is_go : 1;
	uint32_t tag;         // For the walker's user; 0 at first.
	uint32_t file_offset; // Set in a step that is another's `last_caller`.
	const struct rules *rules;
	struct step *last_caller; // In the same binary; may be NULL.
};

// The part of a binary's tables that look-ups read.
struct step_cache {
	struct id_map steps;
};

// Made on first use, and freed with the binary. Only CALL_GRAPH_SFRAME matters: it puts .sframe first.
struct step_cache *tables_of(struct binary *binary, enum call_graph preference);
// `file_offset` is that of an instruction about to run, or with `is_caller` of a return address.
struct step *tables_compile(struct step_cache *cache, uint64_t file_offset, bool is_caller);

static inline struct step *tables_step(struct step_cache *cache, uint64_t file_offset, bool is_caller)
{
	struct step *step = id_map_find(&cache->steps, file_offset * 2 + is_caller);

	return step ? step : tables_compile(cache, file_offset, is_caller);
}

// The same for a return address, given the step of the same binary that returns there.
// Where the guess holds, the CPU runs on to the next frames without waiting for the address to load.
static inline struct step *tables_caller_step(struct step_cache *cache, struct step *callee,
					      uint64_t file_offset)
{
	struct step *step = callee->last_caller;

	if (step && step->file_offset == file_offset)
		return step;
	step = tables_step(cache, file_offset, true);
	if (file_offset <= UINT32_MAX) {
		step->file_offset = (uint32_t)file_offset;
		callee->last_caller = step;
	}
	return step;
}

void tables_clear_tags(struct binary *binary);

// Sets the step's kind and fields by `rules`, which must outlive it.
void step_set_rules(struct step *step, const struct rules *rules);

// The ELF addresses that the table entry for `address` covers.
bool unwind_function_range(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end);
// Whether the tables say that more than a return address is on the stack at a table entry's start.
bool tables_starts_inside_frame(struct binary *binary, uint64_t start);
// code_reach(), remembered.
enum reach tables_reach(struct binary *binary, uint64_t start, struct address_range goal);
// code_largest_frame_bytes(), remembered.
uint64_t tables_largest_frame_bytes(struct binary *binary, struct address_range function);
// Why a table that was wanted could not be used, or NULL.
const char *tables_complaint(struct binary *binary);
