// JIT readers: they unwind and name one live process's generated code, from the runtime's own data.
//
// A stack is walked some time after it was copied, while the process runs on or after it has ended. So what a
// reader finds in memory may be newer than the stack. It must then cut the stack, and never guess a name.
#pragma once

#include "binary/machine.h"
#include "binary/source_location.h"
#include "model/stack_copy.h"
#include "runtimes/interpreter.h"

// A binary of the runtime, in a process. The binary is loaded, and outlives the reader.
struct jit_target {
	struct binary *binary;
	uint64_t bias;               // From an ELF address to a runtime address.
	struct remote_memory memory; // Lasts as long as the reader.
};

// What a frame is called. Within a process, equal values must always stand for equal names and lines.
struct jit_frame_id {
	uint64_t code;     // 0: the frame is named as without a reader, by its binary or a perf map.
	uint32_t position; // As a line or a bytecode's index. Only 31 bits count.
};

// In the position from a reader that `is_interpreter`: the frame is the binary's own code, though the reader
// names it. The other bits are its offset in the file.
#define JIT_POSITION_IN_BINARY (UINT32_C(1) << 31)

// One frame of a stack.
struct jit_frame {
	// IP is always known. Only that is, for an entry of a ready-made chain, whose name alone is wanted.
	const struct registers *registers;
	struct stack_copy *copy;
	bool is_caller;   // IP is a return address. Otherwise the code was interrupted there.
	uint64_t time_ns; // When the stack was copied, by monotonic_ns().
	struct address_space space;
};

enum jit_step_kind {
	JIT_STEP_CUT,    // The stack ends at this frame, for the reason in `end`.
	JIT_STEP_CALLER, // The walk goes on from `caller`.
	JIT_STEP_NATIVE, // The walker unwinds this frame as it would without a reader.
};

// It comes to the reader as a cut for WALK_NO_RULE, with no name and no known registers.
struct jit_step {
	enum jit_step_kind kind;
	struct jit_frame_id id; // Counts for every kind.
	// WALK_ROOT is allowed. WALK_NO_RULE becomes WALK_SHORT_COPY if a read went past the end of a cut
	// copy.
	enum walk_end end;
	bool was_misled; // For a cut: the frames since the reader's innermost one may be false, and are
			 // dropped.
	struct registers caller; // Needs IP, and an SP above the frame's.
	bool is_linked; // FP points at the frame's link, so a chain of frame pointers can go on from it.
};

enum { JIT_THREAD_NAME_BYTES = 512 };

// What the runtime knows of a thread just now.
struct jit_thread {
	bool wants_holder;                // Set by the caller, who zeroes the rest.
	char name[JIT_THREAD_NAME_BYTES]; // "" where it has none.
	// The runtime's own lock that the thread waits for, and its holder as the process's PID namespace
	// sees it.
	uint64_t lock_address;
	int32_t holder_inner_tid;
};

// A runtime puts this first in a struct of its own.
struct jit_reader {
	const struct jit_reader_operations *operations;
	// Why it cannot read this process, as a whole note for the user; or NULL. It may be set at any time,
	// and the reader is then asked nothing more: perf maps and frame pointers take over.
	const char *problem;
	// Its frames are kept as an interpreter's are, so reports fold the binary's own frames into them.
	bool is_interpreter;
};

struct jit_reader_operations {
	// Whether `step` is to unwind the code at this address, which is in an executable mapping: an
	// anonymous one, or with `is_in_file` a binary's. It is asked for every frame and in searches, so it
	// must be fast.
	bool (*holds)(struct jit_reader *reader, uint64_t address, bool is_in_file);
	void (*step)(struct jit_reader *reader, const struct jit_frame *frame, struct jit_step *step);
	// Adds the names for an ID that the last walk gave. It is asked once for each ID in a segment. The
	// strings must last until the next call to the reader.
	void (*name)(struct jit_reader *reader, struct jit_frame_id id, struct locations *found);
	// May be NULL. Comes before each walk: the moment to forget what has grown too large.
	void (*begin_walk)(struct jit_reader *reader);
	// May be NULL. False for a thread that the runtime does not know.
	bool (*read_thread)(struct jit_reader *reader, int32_t inner_tid, struct jit_thread *thread);
	void (*free)(struct jit_reader *reader);
};
