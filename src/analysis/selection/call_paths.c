// Expands frames to functions, and stacks to paths of them.
#include "analysis/selection/call_paths.h"

#include <inttypes.h>

#include "base/text.h"

struct paths *paths_new(const struct catalog *catalog, bool no_inline)
{
	struct paths *paths = NEW(struct paths);

	paths->catalog = catalog;
	paths->no_inline = no_inline;
	intern(&paths->function_index, "", 0);
	vector_push(&paths->functions,
		    (struct function){
			    .name = "", .plain_name = "", .module = "", .file = "", .kind = FUNCTION_LABEL});
	vector_push(&paths->nodes, (struct path_node){0});
	vector_push(&paths->expansions, (struct frame_function){0});
	return paths;
}

void paths_free(struct paths *paths)
{
	if (!paths)
		return;
	vector_free(&paths->functions);
	vector_free(&paths->nodes);
	intern_table_free(&paths->function_index);
	intern_table_free(&paths->plain_names);
	id_map_free(&paths->node_index);
	vector_free(&paths->of_stack);
	vector_free(&paths->of_frame);
	vector_free(&paths->expansions);
	vector_free(&paths->pending);
	vector_free(&paths->key);
	vector_free(&paths->has_jit_frames);
	vector_free(&paths->folded);
	free(paths);
}

const char *module_short_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

char *binary_label(const struct function *function)
{
	const char *binary = function->kind == FUNCTION_JIT ? "jit" : module_short_name(function->module);

	return format_string(*binary == '[' ? "%s" : "[%s]", *binary ? binary : "unknown");
}

bool function_matches(const struct function *function, const regex_t *regex)
{
	return regexec(regex, function->name, 0, NULL, 0) == 0 ||
	       (function->plain_name != function->name &&
		regexec(regex, function->plain_name, 0, NULL, 0) == 0);
}

const char *function_mark(const struct function *function)
{
	if (function->inlined)
		return "_[i]";
	if (function->kind == FUNCTION_KERNEL)
		return "_[k]";
	return function->kind == FUNCTION_JIT ? "_[j]" : "";
}

static enum function_kind kind_of_frame(enum frame_kind kind)
{
	switch (kind) {
	case FRAME_KERNEL:
		return FUNCTION_KERNEL;
	case FRAME_JIT:
		return FUNCTION_JIT;
	case FRAME_LABEL:
	case FRAME_TRUNCATED:
		return FUNCTION_LABEL;
	default:
		return FUNCTION_USER;
	}
}

// Two binaries have a function of this name. Keeps its binary and source file only where they agree.
static void share_name(struct function *known, const struct function *other)
{
	const char *binary = module_short_name(known->module);

	known->module = strcmp(binary, module_short_name(other->module)) == 0 ? binary : "";
	if (strcmp(known->file, other->file) != 0)
		known->file = "";
}

static const char *without_abi_tags(struct paths *paths, const char *name)
{
	if (!strstr(name, "[abi:"))
		return name;

	AUTO_FREE char *plain = copy_string(name);
	for (char *tag = plain, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);

	uint32_t index = intern(&paths->plain_names, plain, strlen(plain));
	return paths->plain_names.values.items[index].bytes;
}

function_id paths_add_function(struct paths *paths, struct function function)
{
	paths->key.count = 0;
	vector_push(&paths->key, (char)(function.kind << 1 | function.inlined));
	vector_append(&paths->key, function.name, strlen(function.name));

	function_id id = intern(&paths->function_index, paths->key.items, paths->key.count);
	if (id == paths->functions.count) {
		function.name = paths->function_index.values.items[id].bytes + 1;
		function.plain_name = without_abi_tags(paths, function.name);
		function.families = 0;
		vector_push(&paths->functions, function);
	} else if (strcmp(paths->functions.items[id].module, function.module) != 0) {
		share_name(&paths->functions.items[id], &function);
	}
	paths->functions.items[id].is_of_interpreter |= function.is_of_interpreter;
	return id;
}

static char *address_name(const struct frame_key *key, const char *module)
{
	if (key->kind == FRAME_JIT)
		return format_string("[jit]+0x%" PRIx64, key->address);
	return format_string("%s+0x%" PRIx64, *module ? module_short_name(module) : "[unknown]",
			     key->address);
}

// An interpreter's frames are kept as JIT frames in the module of its binary. JIT code's is its perf map.
static bool is_interpreter(struct paths *paths, module_id module)
{
	const struct catalog *catalog = paths->catalog;

	vector_resize(&paths->has_jit_frames, catalog->modules.count);
	for (; paths->frames_seen < catalog->frames.count; paths->frames_seen++) {
		struct frame_key key = catalog->frames.items[paths->frames_seen].key;

		paths->has_jit_frames.items[key.module] |= key.kind == FRAME_JIT;
	}
	bool is_found =
		module && paths->has_jit_frames.items[module] &&
		!starts_with(catalog_text(catalog, catalog->modules.items[module].path), JIT_MODULE_PREFIX);

	paths->has_interpreter |= is_found;
	return is_found;
}

static void expand_symbol(struct paths *paths, const struct frame *frame, struct symbol symbol, bool inlined)
{
	const struct catalog *catalog = paths->catalog;
	const char *module = catalog_text(catalog, catalog->modules.items[frame->key.module].path);
	AUTO_FREE char *address = symbol.function ? NULL : address_name(&frame->key, module);
	struct function function = {
		.name = address ? address : catalog_text(catalog, symbol.function),
		.module = module,
		.file = catalog_text(catalog, symbol.file),
		.kind = kind_of_frame(frame->key.kind),
		// A JIT inlines a function in one tier and not in another, which must not split its time.
		.inlined = inlined && frame->key.kind != FRAME_JIT,
		.is_of_interpreter = is_interpreter(paths, frame->key.module),
		.named = !address,
	};

	vector_push(&paths->expansions,
		    (struct frame_function){paths_add_function(paths, function), symbol.file, symbol.line});
}

// Each frame's expansion ends with a zeroed entry.
static void expand_frame(struct paths *paths, const struct frame *frame)
{
	if (!frame->symbol_count)
		expand_symbol(paths, frame, (struct symbol){0}, false);
	for (uint32_t i = frame->symbol_count; i-- > 0;) {
		bool inlined = i + 1 < frame->symbol_count;

		if (!inlined || !paths->no_inline)
			expand_symbol(paths, frame, paths->catalog->symbols.items[frame->first_symbol + i],
				      inlined);
	}
	vector_push(&paths->expansions, (struct frame_function){0});
}

const struct frame_function *paths_of_frame(struct paths *paths, frame_id frame, uint32_t *count)
{
	if (frame >= paths->of_frame.count)
		vector_resize(&paths->of_frame, paths->catalog->frames.count);
	if (!paths->of_frame.items[frame]) {
		paths->of_frame.items[frame] = (uint32_t)paths->expansions.count;
		expand_frame(paths, &paths->catalog->frames.items[frame]);
	}

	const struct frame_function *functions = &paths->expansions.items[paths->of_frame.items[frame]];
	for (*count = 0; functions[*count].function;)
		++*count;
	return functions;
}

path_id paths_extend(struct paths *paths, path_id caller, function_id function)
{
	uint64_t key = (uint64_t)caller << 32 | function;
	path_id path = (path_id)id_map_get(&paths->node_index, key);

	if (path)
		return path;
	path = (path_id)paths->nodes.count;

	enum function_kind kind = paths->functions.items[function].kind;
	struct path_node above = paths->nodes.items[caller];
	path_id user_leaf = kind == FUNCTION_USER || kind == FUNCTION_JIT ? path : above.user_leaf;
	vector_push(&paths->nodes, (struct path_node){caller, function, above.depth + 1, user_leaf});
	id_map_set(&paths->node_index, key, path);
	return path;
}

path_id paths_of_stack(struct paths *paths, stack_id stack)
{
	const struct stack_node *stacks = paths->catalog->stacks.items;

	if (stack >= paths->of_stack.count)
		vector_resize(&paths->of_stack, paths->catalog->stacks.count);
	for (; stack && !paths->of_stack.items[stack]; stack = stacks[stack].caller)
		vector_push(&paths->pending, stack);

	path_id path = paths->of_stack.items[stack];
	while (paths->pending.count) {
		uint32_t count;

		stack = paths->pending.items[--paths->pending.count];
		const struct frame_function *functions = paths_of_frame(paths, stacks[stack].frame, &count);
		for (uint32_t i = 0; i < count; i++)
			path = paths_extend(paths, path, functions[i].function);
		paths->of_stack.items[stack] = path;
	}
	return path;
}
