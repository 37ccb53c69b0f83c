// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Walks an interpreter's frames by its layout. This one text is compiled twice: for BPF, which reads the
// current thread, and for reading from outside. Whoever includes it defines the functions declared first.
//
// The memory is untrusted. Every loop has a bound, and every index is masked or checked beside its use,
// where the BPF verifier can see it.
#pragma once

#include "runtimes/interpreter_layout.h"

// Keeps the compiler from moving a check of this value away from its use.
#define WALK_PIN(value) __asm__ volatile("" : "+r"(value))

enum {
	WALK_THREADS_MAX = 8192,
	// A key covers a part's size and this many of its last bytes: paths differ most at their ends.
	WALK_HASHED_WORDS = 16,
	WALK_NEXT = 0, // What a step of a loop returns.
	WALK_STOP = 1,
};

// A list that is being followed.
struct walk_list {
	uint64_t head, link;
};

struct walk_part {
	uint64_t object, data, hash;
	uint32_t size, form;
};

// The walk's variables. They are too large for a BPF stack.
struct walk_scratch {
	uint64_t block[LAYOUT_BLOCK_WORDS], code_block[LAYOUT_BLOCK_WORDS];
	struct walk_list groups, threads;
	uint64_t bias;       // From the interpreter's ELF addresses to the process's.
	uint64_t idle_state; // A state of this thread that has no frames.
	uint32_t threads_searched;
	uint64_t frame, array_end, chain_link, outer_link, outer_frame;
	bool is_at_entry;
	uint64_t code_address, code_body, code_key, code_type; // Of the last code identified.
	uint32_t code_kind;
	struct walk_part parts[LAYOUT_PARTS];
};

struct walk_context {
	const struct interpreter_layout *layout;
	struct walk_scratch *scratch;
	struct walked_stack *stack;
	struct walked_code *code;
	void *host;
};

WALK_INLINE bool walk_read(struct walk_context *walk, void *out, uint32_t size, uint64_t address);
// Whether the state's pthread_t is that of the thread being walked. For 0: whether that is a main thread.
WALK_INLINE bool walk_is_own_thread(struct walk_context *walk, uint64_t state, uint64_t handle);
WALK_INLINE bool walk_knows_code(struct walk_context *walk, uint64_t key);
// Takes `walk->code`.
WALK_INLINE void walk_learn_code(struct walk_context *walk);
// Calls `step` with 0, 1, 2 and so on, until it returns WALK_STOP or has run `limit` times.
WALK_INLINE void walk_repeat(struct walk_context *walk, uint32_t limit,
			     long (*step)(uint32_t index, struct walk_context *walk));

WALK_INLINE uint64_t walk_word(struct walk_context *walk, uint64_t address)
{
	uint64_t word;

	return walk_read(walk, &word, sizeof(word), address) ? word : 0;
}

WALK_INLINE bool walk_block(struct walk_context *walk, uint64_t *block, uint64_t size, uint64_t address)
{
	WALK_PIN(size);
	return size <= LAYOUT_BLOCK_WORDS * sizeof(*block) && walk_read(walk, block, size, address);
}

// The address of the last word that the path reads, or 0.
WALK_INLINE uint64_t walk_locate(struct walk_context *walk, uint64_t address, const struct pointer_path *path)
{
	for (uint32_t i = 0; i < LAYOUT_PATH_LENGTH && address; i++) {
		address += path->offsets[i];
		if (i + 1 >= path->length)
			return address;
		address = walk_word(walk, address);
	}
	return 0;
}

WALK_INLINE uint64_t walk_follow(struct walk_context *walk, uint64_t address, const struct pointer_path *path)
{
	return path->length ? walk_word(walk, walk_locate(walk, address, path)) : address;
}

WALK_INLINE bool walk_flag(struct walk_context *walk, uint64_t address, const struct flag_path *flag)
{
	uint32_t bits;

	return flag->mask && walk_read(walk, &bits, sizeof(bits), walk_locate(walk, address, &flag->path)) &&
	       (bits & flag->mask);
}

// Finding the thread's state.

WALK_INLINE void walk_list_begin(struct walk_context *walk, struct walk_list *list,
				 const struct list_layout *layout, uint64_t owner)
{
	list->head = layout->first.length ? walk_locate(walk, owner, &layout->first) : 0;
	list->link = layout->first.length ? walk_word(walk, list->head) : owner;
}

// The next item, or 0.
WALK_INLINE uint64_t walk_list_take(struct walk_context *walk, struct walk_list *list,
				    const struct list_layout *layout)
{
	if (!list->link || list->link == list->head)
		return 0;
	uint64_t item = list->link - layout->link_target;

	list->link = list->head ? walk_word(walk, item + layout->next) : 0;
	return item;
}

// A thread may have several states, as one that it has made for a thread that is yet to start.
WALK_INLINE bool walk_try_state(struct walk_context *walk, uint64_t state)
{
	const struct interpreter_layout *layout = walk->layout;
	uint64_t handle = layout->thread_handle.length ? walk_follow(walk, state, &layout->thread_handle) : 0;

	if ((layout->thread_handle.length && !handle) || !walk_is_own_thread(walk, state, handle))
		return false;
	if (!walk_follow(walk, state, &layout->frame.innermost)) {
		walk->scratch->idle_state = state;
		return false;
	}
	walk->stack->thread_state = state;
	return true;
}

static long walk_search_step(uint32_t index, struct walk_context *walk)
{
	struct walk_scratch *scratch = walk->scratch;
	uint64_t state = walk_list_take(walk, &scratch->threads, &walk->layout->threads);

	scratch->threads_searched = index + 1;
	if (state)
		return walk_try_state(walk, state) ? WALK_STOP : WALK_NEXT;
	uint64_t group = walk_list_take(walk, &scratch->groups, &walk->layout->groups);

	if (!group)
		return WALK_STOP;
	walk_list_begin(walk, &scratch->threads, &walk->layout->threads, group);
	return WALK_NEXT;
}

// What a thread's last walk leaves for its next. A zeroed one knows nothing, and a wrong one does no harm.
struct walk_hint {
	uint64_t thread_state;
	uint64_t search_after_ns;
};

// Sets `stack->thread_state`. A search that finds no frames is not repeated at once: native threads would
// pay for one with each stack. `pause_ns` is the pause for each thread that it passed.
WALK_INLINE bool walk_find_thread(struct walk_context *walk, uint64_t bias, struct walk_hint *hint,
				  uint64_t now_ns, uint64_t pause_ns)
{
	enum { CHEAP_SEARCH_THREADS = 8 };
	struct walk_scratch *scratch = walk->scratch;
	struct walked_stack *stack = walk->stack;
	uint64_t hinted = hint->thread_state;

	stack->count = 0;
	stack->thread_state = stack->position = stack->root_frame = 0;
	stack->lock_holder = stack->lock_condition = stack->is_collecting_garbage = 0;
	scratch->bias = bias;
	scratch->idle_state = 0;
	if (hinted && walk_try_state(walk, hinted))
		return true;
	if (now_ns >= hint->search_after_ns) {
		scratch->threads.link = 0;
		walk_list_begin(walk, &scratch->groups, &walk->layout->groups, bias + walk->layout->root);
		walk_repeat(walk, WALK_THREADS_MAX, walk_search_step);
		hint->thread_state = stack->thread_state ?: scratch->idle_state;
		if (stack->thread_state)
			return true;
		if (scratch->threads_searched > CHEAP_SEARCH_THREADS)
			hint->search_after_ns = now_ns + scratch->threads_searched * pause_ns;
	}
	stack->end = scratch->idle_state ? WALKED_WHOLE : WALKED_NO_THREAD;
	return false;
}

// Following the frames.

WALK_INLINE void walk_enter_link(struct walk_context *walk, uint64_t link)
{
	struct walk_scratch *scratch = walk->scratch;

	scratch->chain_link = link;
	scratch->outer_link = walk_word(walk, link + walk->layout->frame.chain_outer);
	scratch->outer_frame = walk_word(walk, scratch->outer_link + walk->layout->frame.chain_frame);
}

// The walked_frame.entry of the frame in `block`, whose caller is `scratch->frame`.
WALK_INLINE uint64_t walk_entry(struct walk_context *walk)
{
	const struct frame_layout *layout = &walk->layout->frame;
	struct walk_scratch *scratch = walk->scratch;
	uint64_t link = scratch->chain_link;

	if (layout->entry_kind == ENTRY_BY_COUNT)
		return walk_test(scratch->block, &layout->is_entry) ? ENTRY_WITHOUT_ADDRESS : 0;
	if (layout->entry_kind != ENTRY_IN_CHAIN || scratch->frame != scratch->outer_frame)
		return 0;
	walk_enter_link(walk, scratch->outer_link);
	return link;
}

WALK_INLINE void walk_frame_extra(struct walk_context *walk)
{
	const struct frame_layout *layout = &walk->layout->frame;
	uint64_t *block = walk->scratch->block, *extra = block + LAYOUT_BLOCK_WORDS - LAYOUT_EXTRA_WORDS;
	const uint32_t size = LAYOUT_EXTRA_WORDS * sizeof(*extra);

	if (layout->extra.width &&
	    !walk_read(walk, extra, size, walk_field(block, layout->extra) + layout->extra_offset))
		__builtin_memset(extra, 0, size);
}

static long walk_frame_step(uint32_t index, struct walk_context *walk)
{
	const struct frame_layout *layout = &walk->layout->frame;
	struct walk_scratch *scratch = walk->scratch;
	struct walked_stack *stack = walk->stack;
	uint64_t address = scratch->frame, count = stack->count;

	(void)index;
	if (!address || (layout->array_stride && address >= scratch->array_end)) {
		// A frame that is being linked or unlinked has no caller for a moment.
		stack->end = scratch->is_at_entry || layout->entry_kind == ENTRY_BY_COUNT ? WALKED_WHOLE
											  : WALKED_TORN;
		return WALK_STOP;
	}
	if (!walk_block(walk, scratch->block, layout->bytes, address)) {
		stack->end = WALKED_TORN;
		return WALK_STOP;
	}
	scratch->frame = layout->array_stride ? address + layout->array_stride
					      : walk_field(scratch->block, layout->caller);
	walk_frame_extra(walk);
	if (walk_test(scratch->block, &layout->is_hidden[0]) ||
	    walk_test(scratch->block, &layout->is_hidden[1]))
		return WALK_NEXT;
	if (layout->entry_kind == ENTRY_DUMMY_FRAME && walk_test(scratch->block, &layout->is_entry)) {
		uint64_t last = count - 1;

		WALK_PIN(last);
		if (last < WALKED_FRAMES_MAX && !scratch->is_at_entry)
			stack->frames[last].entry = address;
		scratch->is_at_entry = true;
		return WALK_NEXT;
	}
	WALK_PIN(count);
	if (count >= WALKED_FRAMES_MAX)
		return WALK_STOP;
	struct walked_frame *frame = &stack->frames[count];

	frame->code = walk_test(scratch->block, &layout->is_builtin)
			      ? walk_field(scratch->block, layout->builtin_code)
			      : walk_field(scratch->block, layout->code) & ~layout->code_tag_mask;
	frame->instruction = walk_field(scratch->block, layout->instruction);
	frame->copy_index = walk_field(scratch->block, layout->copy_index);
	frame->entry = walk_entry(walk);
	scratch->is_at_entry = frame->entry;
	if (!count)
		stack->position =
			layout->position.width ? walk_field(scratch->block, layout->position) : address;
	stack->root_frame = address;
	stack->count = count + 1;
	return WALK_NEXT;
}

// Lists the frames of `stack->thread_state`, with their codes' addresses.
WALK_INLINE void walk_frames(struct walk_context *walk)
{
	const struct frame_layout *layout = &walk->layout->frame;
	struct walk_scratch *scratch = walk->scratch;
	uint64_t state = walk->stack->thread_state;

	walk->stack->count = 0;
	walk->stack->end = WALKED_TOO_DEEP;
	scratch->is_at_entry = true;
	scratch->frame = walk_follow(walk, state, &layout->innermost);
	if (layout->array_stride)
		scratch->array_end = walk_follow(walk, state, &layout->array_start) +
				     walk_follow(walk, state, &layout->array_words) * sizeof(uint64_t);
	if (layout->entry_kind == ENTRY_IN_CHAIN)
		walk_enter_link(walk, walk_follow(walk, state, &layout->chain));
	walk_repeat(walk, 2 * WALKED_FRAMES_MAX, walk_frame_step);
}

// Identifying their code.

WALK_INLINE uint64_t walk_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

WALK_INLINE const struct code_layout *walk_code_layout(const struct walk_context *walk)
{
	uint64_t kind = walk->scratch->code_kind;

	WALK_PIN(kind);
	return &walk->layout->codes[kind % CODE_KINDS];
}

WALK_INLINE uint64_t walk_numbered_name(struct walk_context *walk, uint64_t number)
{
	const struct name_table *table = &walk->layout->names;
	uint64_t index = number < table->least_tagged ? number : number >> table->tag_bits % 64;
	uint64_t chunk_index = index >> table->chunk_bits % 64;
	uint64_t chunks = walk_follow(walk, walk->scratch->bias + table->root, &table->chunks);
	uint64_t items =
		walk_follow(walk, walk_word(walk, chunks + chunk_index * sizeof(uint64_t)), &table->items);

	index -= chunk_index << table->chunk_bits % 64;
	return walk_word(walk, items + index * table->item_bytes);
}

WALK_INLINE uint64_t walk_part_object(struct walk_context *walk, const struct part_layout *layout)
{
	uint64_t value = walk_field(walk->scratch->code_block, layout->object);

	if (layout->source == PART_IN_CODE)
		return walk->scratch->code_body;
	return layout->source == PART_BY_NUMBER ? walk_numbered_name(walk, value)
						: walk_follow(walk, value, &layout->further);
}

WALK_INLINE uint64_t walk_part_size(const uint64_t *header, const struct part_form *form)
{
	uint64_t units = walk_field(header, form->length), unit_items = form->unit_items;

	if (unit_items)
		units = (units - form->fixed_items + unit_items - 1) / unit_items;
	return form->fixed_bytes + units * form->unit_bytes;
}

// Fills in where the bytes of `part->object` are.
WALK_INLINE void walk_measure_part(struct walk_context *walk, const struct part_layout *layout,
				   struct walk_part *part)
{
	uint64_t *header = walk->scratch->block, object = part->object;

	part->size = part->form = 0;
	if (layout->source == PART_IN_CODE)
		header = walk->scratch->code_block;
	else if (!layout->header_bytes || !walk_block(walk, header, layout->header_bytes, object))
		return;
	if (walk_test(header, &layout->is_wrapper)) {
		object = walk_field(header, layout->wrapped);
		if (!walk_block(walk, header, layout->header_bytes, object))
			return;
	}
	for (uint32_t i = 0; i < LAYOUT_FORMS; i++) {
		const struct part_form *form = &layout->forms[i];

		if (!walk_test(header, &form->applies))
			continue;
		uint64_t size = walk_part_size(header, form);

		part->form = i;
		part->size = size < layout->most_bytes ? size : layout->most_bytes;
		part->data = form->data_pointer.width ? walk_field(header, form->data_pointer)
						      : object + form->data;
		return;
	}
}

WALK_INLINE void walk_hash_part(struct walk_context *walk, struct walk_part *part)
{
	const uint64_t most_bytes = WALK_HASHED_WORDS * sizeof(uint64_t);
	uint64_t *words = walk->scratch->block, size = part->size < most_bytes ? part->size : most_bytes;
	uint64_t hash = walk_mix(part->size, (uint64_t)part->form << 32);

	WALK_PIN(size);
	words[size / sizeof(uint64_t) % LAYOUT_BLOCK_WORDS] = 0;
	if (size && !walk_block(walk, words, size, part->data + part->size - size))
		part->size = size = hash = 0;
	for (uint32_t i = 0; i < WALK_HASHED_WORDS && i * sizeof(uint64_t) < size; i++)
		hash = walk_mix(hash, words[i]);
	part->hash = hash;
}

static long walk_part_step(uint32_t index, struct walk_context *walk)
{
	const struct part_layout *layout = &walk_code_layout(walk)->parts[index % LAYOUT_PARTS];
	struct walk_scratch *scratch = walk->scratch;
	struct walk_part *part = &scratch->parts[index % LAYOUT_PARTS];
	uint64_t object = walk_part_object(walk, layout);

	// Neighbouring frames mostly share their file's name.
	if (object != part->object || !index) {
		part->object = object;
		walk_measure_part(walk, layout, part);
		walk_hash_part(walk, part);
	}
	scratch->code_key = walk_mix(scratch->code_key, part->hash);
	return WALK_NEXT;
}

static long walk_copy_step(uint32_t index, struct walk_context *walk)
{
	const struct walk_part *part = &walk->scratch->parts[index % LAYOUT_PARTS];
	struct walked_code *code = walk->code;
	uint64_t start = code->size, size = part->size;

	WALK_PIN(start);
	WALK_PIN(size);
	if (start > WALKED_CODE_BYTES || size > WALKED_CODE_BYTES || !size ||
	    !walk_read(walk, code->bytes + start, size, part->data))
		size = 0;
	code->part_sizes[index % LAYOUT_PARTS] = size;
	code->part_forms[index % LAYOUT_PARTS] = part->form;
	code->size = start + size;
	return WALK_NEXT;
}

// Sets `code_kind`. False for what is neither.
WALK_INLINE bool walk_tell_kind(struct walk_context *walk, uint64_t address)
{
	const struct code_layout *codes = walk->layout->codes;
	struct walk_scratch *scratch = walk->scratch;

	scratch->code_kind = CODE_INTERPRETED;
	if (!codes[CODE_INTERPRETED].applies.field.width)
		return true;
	scratch->block[0] = walk_word(walk, address);
	if (walk_test(scratch->block, &codes[CODE_INTERPRETED].applies))
		return true;
	scratch->code_kind = CODE_BUILTIN;
	return walk_test(scratch->block, &codes[CODE_BUILTIN].applies);
}

WALK_INLINE bool walk_is_code(struct walk_context *walk, const struct code_layout *layout)
{
	uint64_t type = walk_field(walk->scratch->code_block, layout->type);

	if (!layout->type.width || (type && type == walk->scratch->code_type))
		return true;
	walk->scratch->code_type = type;
	return walk_word(walk, type + layout->type_word_offset) == layout->type_word;
}

// Sets `code_key`, and hands over code that is new.
WALK_INLINE bool walk_identify(struct walk_context *walk, uint64_t address)
{
	struct walk_scratch *scratch = walk->scratch;

	if (!walk_tell_kind(walk, address))
		return false;
	const struct code_layout *layout = walk_code_layout(walk);

	scratch->code_address = address;
	scratch->code_body = walk_follow(walk, address, &layout->body);
	if (!walk_block(walk, scratch->code_block, layout->bytes, scratch->code_body) ||
	    !walk_is_code(walk, layout))
		return false;
	uint32_t first_line = walk_field(scratch->code_block, layout->first_line);

	scratch->code_key =
		walk_mix((walk->layout->dialect * CODE_KINDS + scratch->code_kind) << 32, first_line);
	walk_repeat(walk, LAYOUT_PARTS, walk_part_step);
	if (!scratch->parts[0].size && !layout->may_lack_first_part)
		return false;
	if (!walk_knows_code(walk, scratch->code_key)) {
		walk->code->key = scratch->code_key;
		walk->code->kind = scratch->code_kind;
		walk->code->first_line = first_line;
		walk->code->size = 0;
		walk_repeat(walk, LAYOUT_PARTS, walk_copy_step);
		walk_learn_code(walk);
	}
	return true;
}

// Where the instructions of the code last identified begin, for this frame.
WALK_INLINE uint64_t walk_instructions(struct walk_context *walk, const struct walked_frame *frame)
{
	const struct code_layout *layout = walk_code_layout(walk);
	const struct walk_scratch *scratch = walk->scratch;

	if (frame->copy_index)
		return walk_word(walk, walk_field(scratch->code_block, layout->copies) +
					       (1 + frame->copy_index) * sizeof(uint64_t));
	return layout->instructions ? scratch->code_body + layout->instructions
				    : walk_field(scratch->code_block, layout->instructions_pointer);
}

static long walk_code_step(uint32_t step, struct walk_context *walk)
{
	uint64_t index = step;

	WALK_PIN(index);
	if (index >= WALKED_FRAMES_MAX)
		return WALK_STOP;
	struct walked_frame *frame = &walk->stack->frames[index];

	if ((!index || frame->code != walk->scratch->code_address) && !walk_identify(walk, frame->code)) {
		walk->stack->end = WALKED_TORN;
		return WALK_STOP;
	}
	frame->code = walk->scratch->code_key;
	frame->instruction -= walk_instructions(walk, frame);
	// No call of the loop runs a builtin, whoever called it.
	if (walk->scratch->code_kind == CODE_BUILTIN)
		frame->entry = 0;
	return WALK_NEXT;
}

// Replaces the codes' addresses by their keys, and the instructions' by their offsets.
WALK_INLINE void walk_codes(struct walk_context *walk)
{
	struct walked_stack *stack = walk->stack;

	walk->scratch->code_type = 0;
	__builtin_memset(walk->scratch->parts, 0, sizeof(walk->scratch->parts));
	if (stack->end != WALKED_TORN)
		walk_repeat(walk, stack->count, walk_code_step);
	if (stack->end == WALKED_TORN)
		stack->count = 0;
}

WALK_INLINE void walk_lock(struct walk_context *walk)
{
	const struct interpreter_layout *layout = walk->layout;
	struct walked_stack *stack = walk->stack;
	uint64_t state = stack->thread_state;

	if (layout->lock_holder.length)
		stack->lock_holder = walk_follow(walk, state, &layout->lock_holder);
	stack->is_collecting_garbage =
		stack->lock_holder == state && walk_flag(walk, state, &layout->collecting);
	stack->lock_condition = 0;
	if (layout->lock_condition.length && !walk_flag(walk, state, &layout->waits_for_other[0]) &&
	    !walk_flag(walk, state, &layout->waits_for_other[1]))
		stack->lock_condition = walk_locate(walk, state, &layout->lock_condition);
}
