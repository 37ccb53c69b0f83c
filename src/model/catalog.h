// Interned strings, modules, frames, stacks and waits' targets. IDs are dense, never change, and 0 is "none"
// in each table. An entry refers only to entries made before it, except that a frame gets its symbols later.
#pragma once

#include "base/build_id.h"
#include "base/intern.h"
#include "base/row_index.h"
#include "model/kinds.h"

typedef uint32_t string_id, module_id, frame_id, stack_id, target_id;

#define JIT_MODULE_PREFIX "/tmp/perf-" // And then the PID and ".map".

// A binary, the kernel or one of its modules, or one process's JIT code.
struct module {
	string_id path;
	struct build_id build_id;
	uint32_t instance; // Tells apart modules that path and build ID do not, in all files of one run.
};

// Recordings store these numbers: only append.
enum frame_kind {
	FRAME_LABEL,     // Stands in for a stack, as `[short waits]`. `address` is the string.
	FRAME_TRUNCATED, // The root of an incomplete stack. `address` is the enum walk_end.
	FRAME_USER,      // `address` is a file offset; without a module, a runtime address.
	FRAME_KERNEL,    // `address` is a runtime address; without a module, it is the string of the name.
	FRAME_JIT,       // `address` is a runtime address.
	FRAME_DATA,      // A lock. `address` is an ELF address; without a module, a runtime one in process
			 // `generation`.
	FRAME_KIND_COUNT,
};

// A caller's address is its return address less one, so every frame's address lies inside its function.
struct frame_key {
	uint64_t address;
	module_id module;
	uint32_t generation; // Tells apart JIT code that took the same address at different times.
	enum frame_kind kind;
};

struct symbol {
	string_id function; // Demangled. 0 where only the line is known.
	string_id file;
	uint32_t line;
};

struct frame {
	struct frame_key key;
	// Innermost first: all but the last were inlined. None where the address has no name.
	uint32_t first_symbol, symbol_count;
	bool looked_up;
	uint8_t kernel_roles; // A cache for session/kernel_stack.c.
};

struct stack_node {
	stack_id caller; // 0 at the root. Always less than the node's own ID.
	frame_id frame;
};

// What a thread waited for. Its names come from profiled programs, and are untrusted.
struct wait_target {
	enum wait_target_kind kind;
	enum socket_role role;
	// A file's or a locked file's path. A socket's peer, or for an accepted one its listener. The process
	// at a pipe's other end. The cgroup whose quota ran out, or the process that had the CPU.
	string_id name;
	string_id holder; // The process that held a file lock.
	int32_t pid;      // Of the process that `holder` or else `name` names. 0 where unknown.
};

struct raw_target;

struct catalog {
	struct intern_table strings;
	VECTOR(struct module) modules;
	VECTOR(struct frame) frames;
	VECTOR(struct symbol) symbols;
	VECTOR(struct stack_node) stacks;
	VECTOR(struct wait_target) targets;
	VECTOR(frame_id) named; // Frames in the order that they were looked up, for writing in increments.

	struct intern_table module_index, target_index;
	struct row_index frame_index, stack_index;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
DEFINE_AUTO(catalog)

// NULL and "" are 0.
string_id catalog_string(struct catalog *catalog, const char *text);
module_id catalog_module(struct catalog *catalog, const struct module *module);
frame_id catalog_frame(struct catalog *catalog, struct frame_key key);
stack_id catalog_stack(struct catalog *catalog, stack_id caller, frame_id frame);
target_id catalog_target(struct catalog *catalog, const struct wait_target *target);
// 0 for NULL.
target_id catalog_raw_target(struct catalog *catalog, const struct raw_target *target);

// Marks the frame as looked up, with what was found. `count` may be 0.
void catalog_name_frame(struct catalog *catalog, frame_id frame, const struct symbol *symbols,
			uint32_t count);

static inline bool frame_key_is_in_binary(struct frame_key key)
{
	return key.module && (key.kind == FRAME_USER || key.kind == FRAME_DATA);
}

// Whether the frame is still to be named, from its module's binary.
static inline bool frame_awaits_binary(const struct frame *frame)
{
	return !frame->looked_up && frame_key_is_in_binary(frame->key);
}

// Frames that are born with their names.
frame_id catalog_label(struct catalog *catalog, const char *label);
frame_id catalog_kernel_function(struct catalog *catalog, const char *name);
// The stack of just `[truncated]`, to build an incomplete one on. 0 for WALK_ROOT.
stack_id catalog_stack_base(struct catalog *catalog, enum walk_end end);
// `outer`, with the frames of `inner` called from it.
stack_id catalog_graft(struct catalog *catalog, stack_id outer, stack_id inner);

// The frame at the stack's root: FRAME_TRUNCATED if incomplete, FRAME_LABEL if no stack was taken.
const struct frame *catalog_stack_root(const struct catalog *catalog, stack_id stack);
bool catalog_stack_is_complete(const struct catalog *catalog, stack_id stack);

// Stays valid as long as the catalog.
static inline const char *catalog_text(const struct catalog *catalog, string_id string)
{
	return catalog->strings.values.items[string].bytes;
}

// The function that the frame's code belongs to, ignoring inlining; "" where unknown.
const char *catalog_function(const struct catalog *catalog, frame_id frame);

#define LABEL_TRUNCATED "[truncated]"
#define LABEL_KERNEL "[kernel]"   // Running in the kernel, where only user mode may be sampled.
#define LABEL_RUNNING "[running]" // Running, with no sample to show where.
#define LABEL_SHORT_WAITS "[short waits]"
#define LABEL_UNSAMPLED_WAIT "[unsampled wait]"
#define LABEL_NO_STACK "[no stack]"                     // Both depths were 0.
#define LABEL_GARBAGE_COLLECTION "[garbage collection]" // Among an interpreter's frames.
#define LABEL_LOST "[lost]"
#define LABEL_KILLED "[killed]" // Blame's leaf for a wait that its process's exit or exec cut short.
