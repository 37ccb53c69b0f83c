// Stacks as people read them: each address expanded to its functions, and merged by name.
#pragma once

#include <regex.h>

#include "model/catalog.h"

// Dense, and 0 is "none" in both tables.
typedef uint32_t function_id, path_id;

enum function_kind {
	FUNCTION_USER,
	FUNCTION_KERNEL,
	FUNCTION_JIT,
	FUNCTION_LABEL, // `[truncated]`, `[short waits]` and the like.
};

// Functions are the same if name, kind and `inlined` are. Its texts are untrusted and never NULL.
struct function {
	const char *name; // `libfoo.so+0x1a2b` where the address has no symbol.
	// As reports show it: without a tag such as `[abi:cxx11]`, which the compiler adds to a C++ function
	// that returns a std::string. paths_add_function() sets it.
	const char *plain_name;
	// The paths of its binary and source, or "". Once a second binary has the name, only what they share
	// is left: a file name without folders, or nothing.
	const char *module, *file;
	enum function_kind kind;
	bool inlined;
	bool is_of_interpreter; // It is an interpreter's native code, or code that one runs.
	bool named;             // False where `name` is an address.
	uint64_t families;      // Kept by families_of_path(); 0 until then.
};

// A function and all its callers.
struct path_node {
	path_id caller; // 0 at the root. Always less than the node's own ID.
	function_id function;
	uint32_t depth;    // 1 at the root.
	path_id user_leaf; // The innermost node from here up that is user or JIT code, or 0.
};

// A function at one address.
struct frame_function {
	function_id function;
	string_id file; // With `line`, 0 where unknown.
	uint32_t line;
};

// See interpreter_folding.h.
struct folded_path {
	path_id path, without_leaf;
	bool is_interpreted; // It has an interpreted frame.
	bool is_collecting;  // It has a frame of the garbage collector.
};

struct paths {
	VECTOR(struct function) functions;
	VECTOR(struct path_node) nodes; // A tree of the stacks that were asked for.

	const struct catalog *catalog;
	bool no_inline;
	bool shows_native; // Interpreters' own frames are not to be folded. The owner may set it.
	bool has_interpreter;
	VECTOR(bool) has_jit_frames; // By module,
	size_t frames_seen;          // among this many.
	VECTOR(struct folded_path) folded;
	struct intern_table function_index, plain_names;
	struct id_map node_index;
	VECTOR(path_id) of_stack;
	VECTOR(uint32_t) of_frame;
	VECTOR(struct frame_function) expansions;
	VECTOR(stack_id) pending;
	VECTOR(char) key;
};

// `catalog` must outlive the result. It may grow meanwhile.
struct paths *paths_new(const struct catalog *catalog, bool no_inline);
void paths_free(struct paths *paths);
DEFINE_AUTO(paths)

// Each stack and frame is worked out once. Both of these may grow the tables, which moves their items.
path_id paths_of_stack(struct paths *paths, stack_id stack);
// The frame's functions, outermost first: at least one. Valid until the next call of either function.
const struct frame_function *paths_of_frame(struct paths *paths, frame_id frame, uint32_t *count);

// For paths that no stack has. The name is copied, and the other texts must last.
function_id paths_add_function(struct paths *paths, struct function function);
path_id paths_extend(struct paths *paths, path_id caller, function_id function);

// The function at the end of the path.
static inline const struct function *path_function(const struct paths *paths, path_id path)
{
	return &paths->functions.items[paths->nodes.items[path].function];
}

#define OUTSIDER_LABEL_START "[woken by "

// The label that blame adds to a wait's stack to say what ended it, such as `[timer]`. 0 if there is none.
static inline function_id path_ending(const struct paths *paths, path_id path)
{
	const struct path_node *node = &paths->nodes.items[path];

	return node->caller && path_function(paths, path)->kind == FUNCTION_LABEL ? node->function : 0;
}

// `shortened`, which was made from `path`, with that label put back.
static inline path_id path_keep_ending(struct paths *paths, path_id shortened, path_id path)
{
	function_id ending = path_ending(paths, path);

	return ending && ending != path_ending(paths, shortened) ? paths_extend(paths, shortened, ending)
								 : shortened;
}

// Whether the expression is found in the function's name, with or without its tags.
bool function_matches(const struct function *function, const regex_t *regex);

// What folded stacks put after the name: "_[k]", "_[i]", "_[j]" or "".
const char *function_mark(const struct function *function);

// A binary's file name without its folders.
const char *module_short_name(const char *path);
// "[libfoo.so]", which stands for all of a binary's code without names. The caller frees it.
char *binary_label(const struct function *function);
