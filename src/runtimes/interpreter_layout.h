// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The table of offsets that drives the walk of an interpreter's frames, and what that walk gives.
// BPF programs include this too, so it holds no pointers.
#pragma once

#ifndef __bpf__
#include <stdbool.h>
#include <stdint.h>
#endif

enum {
	LAYOUT_BLOCK_WORDS = 32, // The most that is read of one structure at once.
	LAYOUT_EXTRA_WORDS = 3,  // The last of those, in a frame: see frame_layout.extra.
	LAYOUT_PATH_LENGTH = 4,
	LAYOUT_FORMS = 4,
	LAYOUT_PARTS = 4,
	WALKED_FRAMES_MAX = 1200, // Python's own limit on recursion is 1,000 unless the program raises it.
	WALKED_CODE_BYTES = 1 << 15,
};

// Bits of a structure that has been read. They lie within one aligned 64-bit word. With a width of 0 the
// structure has no such field, and it reads as 0.
struct bit_field {
	uint16_t position, width;
};

#define FIELD_AT(offset, bytes) ((struct bit_field){(offset)*8, (bytes)*8})

#define EXTRA_WORD(index) ((LAYOUT_BLOCK_WORDS - LAYOUT_EXTRA_WORDS + (index)) * 8) // As an offset.

// Holds if the field exists and its value lies between the two.
struct field_test {
	struct bit_field field;
	uint32_t least, most;
};

#define WALK_INLINE static inline __attribute__((always_inline))

// `block` has LAYOUT_BLOCK_WORDS words.
WALK_INLINE uint64_t walk_field(const uint64_t *block, struct bit_field field)
{
	uint64_t bits = block[field.position / 64 % LAYOUT_BLOCK_WORDS] >> field.position % 64;

	return field.width < 64 ? bits & ((1ULL << field.width) - 1) : bits;
}

WALK_INLINE bool walk_test(const uint64_t *block, const struct field_test *test)
{
	uint64_t value = walk_field(block, test->field);

	return test->field.width && value >= test->least && value <= test->most;
}

// From an address: adds each offset in turn, and reads the pointer there. A null pointer ends it, giving 0.
struct pointer_path {
	uint32_t length;
	int32_t offsets[LAYOUT_PATH_LENGTH];
};

#define PATH_OF(...)                                                                                         \
	((struct pointer_path){sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), {__VA_ARGS__}})

// Set if any bit of `mask` is, in the 32 bits where the path ends.
struct flag_path {
	struct pointer_path path;
	uint32_t mask;
};

// A linked list that ends in a null pointer, or by leading back to its head.
struct list_layout {
	struct pointer_path first; // From the list's owner. If empty, the owner is the list's only item.
	int32_t next;              // Where in an item its link is.
	int32_t link_target;       // Where in an item links point: 0, unless the list is intrusive.
};

// How to find the native frame that runs a frame which native code called.
enum entry_kind {
	// By counting native frames of the interpreter's loop. The frames that pass `is_entry` have one each.
	ENTRY_BY_COUNT,
	// The frames that pass `is_entry` are dummies that lie in the native frame.
	ENTRY_DUMMY_FRAME,
	// Each native frame holds a link of a second chain, which points to the innermost frame that it runs.
	ENTRY_IN_CHAIN,
};

struct frame_layout {
	struct pointer_path innermost; // From the thread.
	uint32_t bytes;
	// Either frames are linked, or they fill an array that ends at `array_start` + 8 * `array_words`.
	struct bit_field caller;
	uint32_t array_stride;
	struct pointer_path array_start, array_words; // From the thread.

	// A pointer to more that describes the frame. Three words are read, from `extra_offset` past where
	// it points, and fields name them by EXTRA_WORD(). They are zero if they cannot be read.
	struct bit_field extra;
	int32_t extra_offset;

	struct field_test is_hidden[2]; // A frame that passes either is the interpreter's own bookkeeping.
	struct field_test is_builtin;   // Then `builtin_code` stands in for `code`.
	struct bit_field builtin_code;
	struct bit_field position; // See interpreted_stack.position. Without it, that is the frame's address.
	struct bit_field code, instruction;
	uint64_t code_tag_mask;      // Bits of `code` that are no part of the address.
	struct bit_field copy_index; // See code_layout.copies.

	uint32_t entry_kind; // enum entry_kind
	struct field_test is_entry;
	struct pointer_path chain; // From the thread.
	int32_t chain_outer, chain_frame;
};

// One way in which an object may hold its bytes.
struct part_form {
	struct field_test applies;
	// There are `fixed_bytes`, and `unit_bytes` more for each item of the length. With `unit_items`, a
	// unit serves that many, but none is needed for the first `fixed_items`.
	struct bit_field length;
	uint16_t unit_bytes, unit_items, fixed_bytes, fixed_items;
	uint16_t data;                 // Where in the object the bytes are,
	struct bit_field data_pointer; // unless this points to them.
};

// What part_layout.object holds.
enum part_source {
	PART_BY_POINTER,
	PART_BY_NUMBER, // Its number in interpreter_layout.names.
	PART_IN_CODE,   // Nothing: the code itself is the object.
};

// A string or table that describes a piece of code. A part that cannot be read is empty.
struct part_layout {
	uint32_t source;             // enum part_source
	struct bit_field object;     // In the code.
	struct pointer_path further; // From there on.
	// An object that passes this only wraps the real one, and points to it with `wrapped`.
	struct field_test is_wrapper;
	struct bit_field wrapped;
	uint32_t header_bytes; // 0 for a part that is unused.
	uint32_t most_bytes;   // The rest is left out.
	struct part_form forms[LAYOUT_FORMS];
};

// A builtin is written in C, so it has a name and no source.
enum code_kind { CODE_INTERPRETED, CODE_BUILTIN, CODE_KINDS };

struct code_layout {
	// What the first word that a frame points to is for this kind. Without it, all code is interpreted.
	struct field_test applies;
	struct pointer_path body; // From what the frame points to, to the structure that the rest describes.
	uint32_t bytes;
	// Anything else than code in its place shows a torn read: `type` must point to a structure with
	// `type_word` at `type_word_offset`.
	struct bit_field type;
	int32_t type_word_offset;
	uint64_t type_word;
	struct bit_field first_line;

	// A frame's instruction is given as its distance from one of these, or as it is if there is none.
	uint32_t instructions;                 // Where they are in the code itself.
	struct bit_field instructions_pointer; // A pointer to them.
	struct bit_field copies; // A pointer to a count, and pointers to each thread's copy of them.

	struct part_layout parts[LAYOUT_PARTS];
	bool may_lack_first_part; // Otherwise an empty one shows a torn read.
};

// Strings that the interpreter has numbered. They are kept in chunks, each of 1 << `chunk_bits` items.
struct name_table {
	uint64_t root;              // An ELF address.
	struct pointer_path chunks; // From the root, to an array of chunks.
	struct pointer_path items;  // From a chunk, to its array of items. Each begins with a string.
	uint32_t chunk_bits, item_bytes;
	uint32_t least_tagged, tag_bits; // From this number on, the lowest bits are no part of the index.
};

struct interpreter_layout {
	uint64_t root;    // The ELF address of the interpreter's global state.
	uint64_t dialect; // Differs between layouts whose parts must be decoded differently.

	// The root has groups, such as Python's sub-interpreters, and each group has threads.
	struct list_layout groups, threads;
	// From the thread to its pthread_t. If empty, the first state that has frames is the main thread's.
	struct pointer_path thread_handle;
	struct frame_layout frame;
	struct code_layout codes[CODE_KINDS];
	struct name_table names;

	// From the thread to the state of the thread that last took the interpreter's lock.
	struct pointer_path lock_holder;
	// From the thread. While it is set, the holder of the lock is collecting garbage.
	struct flag_path collecting;
	// For a lock at which each thread waits on a condition variable of its own: the path to that. The
	// thread waits there for something else while either flag is set.
	struct pointer_path lock_condition;
	struct flag_path waits_for_other[2];
};

enum { ENTRY_WITHOUT_ADDRESS = 1 };

struct walked_frame {
	uint64_t code; // Its address, and once identified its key.
	uint64_t instruction;
	uint64_t entry; // 0, ENTRY_WITHOUT_ADDRESS, or an address in the native frame that runs it.
	uint64_t copy_index;
};

enum walked_end { WALKED_WHOLE, WALKED_TOO_DEEP, WALKED_TORN, WALKED_NO_THREAD };

// The members that it shares with struct interpreted_stack mean the same.
struct walked_stack {
	uint32_t end; // enum walked_end
	uint32_t count;
	uint64_t is_collecting_garbage, position, thread_state, lock_holder, lock_condition, root_frame;
	struct walked_frame frames[WALKED_FRAMES_MAX];
};

// What describes a piece of code. Its key is a hash of these contents and not of any address, so it holds
// across processes, and code that takes the place of freed code gets another.
struct walked_code {
	uint64_t key;
	uint32_t kind; // enum code_kind
	uint32_t first_line, size;
	uint32_t part_sizes[LAYOUT_PARTS], part_forms[LAYOUT_PARTS];
	// The parts, one after another. Only half is used: the verifier cannot add up their sizes.
	uint8_t bytes[2 * WALKED_CODE_BYTES];
};
