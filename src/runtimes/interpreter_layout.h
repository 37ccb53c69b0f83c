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
	struct bit_field length;
	uint16_t unit_bytes;
	uint16_t data;                 // Where in the object the bytes are,
	struct bit_field data_pointer; // unless this points to them.
};

// A string or table that describes a piece of code. A part that cannot be read is empty.
struct part_layout {
	struct bit_field object;     // In the code. Without it, the part is unused.
	struct pointer_path further; // From there on.
	uint32_t header_bytes;
	uint32_t most_bytes; // The rest is left out.
	struct part_form forms[LAYOUT_FORMS];
};

struct code_layout {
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

	struct part_layout parts[LAYOUT_PARTS]; // The first is the name, which code cannot lack.
};

struct interpreter_layout {
	uint64_t root;    // The ELF address of the interpreter's global state.
	uint64_t dialect; // Differs between layouts whose parts must be decoded differently.

	// The root has groups, such as Python's sub-interpreters, and each group has threads.
	struct list_layout groups, threads;
	// From the thread to its pthread_t. If empty, the first state that has frames is the main thread's.
	struct pointer_path thread_handle;
	struct frame_layout frame;
	struct code_layout code;

	// From the thread to the state of the thread that last took the interpreter's lock.
	struct pointer_path lock_holder;
	// From the thread to a 32-bit flag. While it is set, the holder of the lock is collecting garbage.
	struct pointer_path collecting;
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
	uint64_t is_collecting_garbage, position, thread_state, lock_holder, root_frame;
	struct walked_frame frames[WALKED_FRAMES_MAX];
};

// What describes a piece of code. Its key is a hash of these contents and not of any address, so it holds
// across processes, and code that takes the place of freed code gets another.
struct walked_code {
	uint64_t key;
	uint32_t first_line, size;
	uint32_t part_sizes[LAYOUT_PARTS], part_forms[LAYOUT_PARTS];
	// The parts, one after another. Only half is used: the verifier cannot add up their sizes.
	uint8_t bytes[2 * WALKED_CODE_BYTES];
};
