// The insides of a walker, shared by the walk and its searches.
#pragma once

#include "model/stack_copy.h"
#include "unwind/walker.h"

struct walker {
	enum call_graph preference;
	struct rules frame_pointer_rules[ARCHITECTURE_UNKNOWN + 1]; // By architecture.
	struct cached_rule jit_rule, unmapped_rule;
	struct cached_rule reader_rules[2]; // For the reader's frames: the second for those that are linked.
	struct jit_reader *reader;          // May be NULL.
	uint64_t time_ns;

	struct address_space space;
	uint64_t address_mask;         // Clears the bits in which arm64 signs a return address.
	const struct mapping *mapping; // The last one looked up, with its cached rules.
	struct rule_cache *cached_rules;
	const struct raw_stack *stack; // Valid only during the walk.
	struct stack_copy copy;
	bool has_left_stack, has_met_jit;
	bool has_guessed;                 // A frame has needed a search of the stack.
	unsigned trials_left, slots_left; // What this walk's searches may still spend.

	uint32_t count;
	struct walk_frame frames[USER_DEPTH_MAX + 1];
};

enum {
	// These bound the work for one stack, which may be full of old frames that each look credible.
	TRIALS_MAX = 32,
	SEARCHED_SLOTS_MAX = STACK_COPY_MAX / 4, // The largest copy twice over, in 8-byte words.
};

// The signature lies above the bits of an address, whose number depends on how the kernel was built. The vDSO
// and libraries lie at the top of the address space, so they show it.
static inline uint64_t unsigned_address_mask(struct address_space space)
{
	enum { ADDRESS_BITS_MIN = 39 }; // Three levels of 4 KiB pages, as on small devices.
	uint64_t highest = space.count ? space.mappings[space.count - 1].end - 1 : 0;

	return UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << (ADDRESS_BITS_MIN - 1));
}

// Drops the last walk's frames.
static inline void walk_begin(struct walker *walker, struct address_space space,
			      const struct raw_stack *stack)
{
	static const struct mapping no_mapping;

	walker->space = space;
	walker->address_mask =
		has_link_register(stack->registers.architecture) ? unsigned_address_mask(space) : UINT64_MAX;
	walker->mapping = &no_mapping;
	walker->copy = (struct stack_copy){.pieces = stack->pieces, .piece_count = stack->piece_count};
	walker->stack = stack;
	walker->has_left_stack = walker->has_met_jit = walker->has_guessed = false;
	walker->trials_left = TRIALS_MAX;
	walker->slots_left = SEARCHED_SLOTS_MAX;
	walker->count = 0;
}

// Makes the mapping that holds the address the walker's current one. False if there is none.
static inline bool walk_change_mapping(struct walker *walker, uint64_t address)
{
	const struct mapping *mapping = address_space_find(walker->space, address);

	if (!mapping)
		return false;
	walker->mapping = mapping;
	walker->has_met_jit |= !mapping->binary;
	walker->cached_rules = mapping->binary ? rule_cache_of(mapping->binary, walker->preference) : NULL;
	return true;
}

// Fills in a frame for the address. False if a call cannot return there, or for a leaf if nothing is mapped.
static inline __attribute__((always_inline)) bool walk_locate(struct walker *walker, uint64_t ip,
							      bool is_caller, struct walk_frame *frame)
{
	uint64_t inside = ip - is_caller;

	if ((inside < walker->mapping->start || inside >= walker->mapping->end) &&
	    !walk_change_mapping(walker, inside))
		return false;
	frame->ip = ip;
	frame->is_caller = is_caller;
	frame->mapping = walker->mapping;
	frame->jit_id = (struct jit_frame_id){0};
	if (walker->reader &&
	    walker->reader->operations->holds(walker->reader, inside, walker->mapping->binary)) {
		frame->cached_rule = &walker->reader_rules[false];
		return true;
	}
	frame->cached_rule = walker->cached_rules
				     ? rule_cache_find(walker->cached_rules,
						       mapping_file_offset(walker->mapping, ip), is_caller)
				     : &walker->jit_rule;
	return frame->cached_rule->is_return_site || !is_caller;
}

// Adds the frame that has these registers, unless it is not credible.
static inline bool walk_enter(struct walker *walker, const struct registers *registers, bool is_caller)
{
	struct walk_frame *frame = &walker->frames[walker->count];

	if (!walk_locate(walker, registers->value[REGISTER_IP], is_caller, frame))
		return false;
	frame->sp = registers->value[REGISTER_SP];
	walker->count++;
	return true;
}

// Whether the word at `slot` could be a return address. Counts against the walk's budget.
static inline bool walk_read_caller(struct walker *walker, uint64_t slot, unsigned word,
				    struct walk_frame *caller)
{
	uint64_t value;

	if (!walker->slots_left)
		return false;
	walker->slots_left--;
	return stack_copy_read(&walker->copy, slot, word, &value) &&
	       walk_locate(walker, value & walker->address_mask, true, caller);
}

static inline const struct walk_frame *walk_last_frame(const struct walker *walker)
{
	return &walker->frames[walker->count - 1];
}
