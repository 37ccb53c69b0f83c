// A binary's unwind tables, compiled into a cached rule for each address as it first occurs.
#pragma once

#include "base/id_map.h"
#include "binary/binary.h"
#include "model/options.h"
#include "unwind/rules.h"

enum cached_rule_kind {
	CACHED_RULE_SIMPLE,  // The fields of the cached rule say all that the next frame needs.
	CACHED_RULE_GENERAL, // Its rules must be applied.
	CACHED_RULE_ROOT,
	CACHED_RULE_UNKNOWN,      // Neither tables nor the code give rules.
	CACHED_RULE_SYSTEM_STACK, // Managed code that may have moved to another stack, with no FP of its own.
				  // Where it has left a frame behind, `cfa_words` is that frame's size.
	CACHED_RULE_CONTEXT_SWITCH, // The frame is being replaced by another, so its rules are false.
	CACHED_RULE_LANDING, // A throw is overwriting this frame's saved registers. Only the CFA's rule
			     // holds.
	CACHED_RULE_NO_BINARY,
	CACHED_RULE_UNSUPPORTED,
	CACHED_RULE_JIT_READER, // The process's JIT reader holds the code.
};

// How to get from one address to its caller.
struct cached_rule {
	uint16_t cfa_words;      // From SP or FP to the CFA, in 8-byte words.
	int16_t ip_offset;       // From the CFA to the return address.
	int16_t fp_offset;       // From the CFA to the caller's FP; 0 where FP is left alone.
	uint8_t kind;            // enum cached_rule_kind
	bool from_fp : 1;        // The CFA counts from FP, not SP.
	bool is_return_site : 1; // A call precedes it, or it is known to be returned to without one.
	bool is_not_called : 1;  // No call precedes it, so the byte before it is other code.
	bool is_after_clone : 1; // A new thread may be here, with no callers yet.
	bool is_from_table : 1;
	bool sets_fp : 1;     // FP points at the frame's record, though the CFA may count from SP.
	bool is_managed : 1;  // From a language runtime's own table.
	uint32_t tag;         // For the walker's user; 0 at first.
	uint32_t file_offset; // Set in a cached rule that is another's `last_caller`.
	const struct rules *rules;
	struct cached_rule *last_caller; // In the same binary; may be NULL.
};

// The part of a binary's tables that look-ups read.
struct rule_cache {
	struct id_map cached_rules;
};

// Made on first use, and freed with the binary. Only CALL_GRAPH_SFRAME matters: it puts .sframe first.
struct rule_cache *rule_cache_of(struct binary *binary, enum call_graph preference);
// `file_offset` is that of an instruction about to run, or with `is_caller` of a return address.
struct cached_rule *rule_cache_compile(struct rule_cache *cache, uint64_t file_offset, bool is_caller);

static inline struct cached_rule *rule_cache_find(struct rule_cache *cache, uint64_t file_offset,
						  bool is_caller)
{
	struct cached_rule *cached_rule = id_map_find(&cache->cached_rules, file_offset * 2 + is_caller);

	return cached_rule ? cached_rule : rule_cache_compile(cache, file_offset, is_caller);
}

// The same for a return address, given the rule of the function that returns there. A function mostly returns
// where it did the last time, so that rule is tried before the hash table.
static inline struct cached_rule *rule_cache_find_caller(struct rule_cache *cache, struct cached_rule *callee,
							 uint64_t file_offset)
{
	struct cached_rule *cached_rule = callee->last_caller;

	if (cached_rule && cached_rule->file_offset == file_offset)
		return cached_rule;
	cached_rule = rule_cache_find(cache, file_offset, true);
	if (file_offset <= UINT32_MAX) {
		cached_rule->file_offset = (uint32_t)file_offset;
		callee->last_caller = cached_rule;
	}
	return cached_rule;
}

// Sets the `tag` of each of the binary's cached rules back to 0.
void tables_clear_tags(struct binary *binary);

// Sets the cached rule's kind and fields by `rules`, which must outlive it.
void cached_rule_set(struct cached_rule *cached_rule, const struct rules *rules);

// The ELF addresses that the table entry for `address` covers.
bool unwind_function_range(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end);
// The same, or where there is no entry, those of the function's symbol.
bool tables_function_range(struct binary *binary, uint64_t address, struct address_range *range);
// Whether the tables say that more is on the stack at a table entry's start than a call puts there.
bool tables_starts_inside_frame(struct binary *binary, uint64_t start);
// The code reader's reach(), remembered.
enum reach tables_reach(struct binary *binary, uint64_t start, struct address_range goal);
// The code reader's never_returns(), remembered.
bool tables_never_returns(struct binary *binary, struct address_range function);
// The code reader's largest_frame_bytes(), remembered.
uint64_t tables_largest_frame_bytes(struct binary *binary, struct address_range function);
// Why a table that was wanted could not be used, or NULL.
const char *tables_complaint(struct binary *binary);
