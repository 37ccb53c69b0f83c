// Finds a function's name as V8's own stack traces do, and its line by counting in its script's source.
#include "runtimes/v8/functions.h"

#include <xxhash.h>

#include "base/number.h"
#include "base/vector.h"
#include "runtimes/v8/names.h"

// From V8's .tq files. These are the same in every known version.
enum {
	SHARED_DATA = 8,
	SHARED_NUMBER_AFTER_FLAGS = 4, // Which function of its script it is.
	INTERPRETER_DATA_BYTECODE = 8,
	DEBUG_INFO_SCRIPT = 24,
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_FIRST_LINE = 24,
	SCRIPT_ID = 64,
	FEEDBACK_SHARED = 24,

	SCOPE_FLAGS = 8,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_FIXED_FIELDS = 3,
	SCOPE_INLINE_NAMES_MAX = 74, // The names of more locals are in one table.
	SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	SCOPE_HAS_NAME = 3 << 12,
	SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

enum {
	// TypeScript's compiler is one file of 10 million characters and 200,000 lines.
	SOURCE_UNITS_MAX = 64 << 20,
	SOURCE_LINES_MAX = 4 << 20,
};

struct script {
	const char *file; // NULL for code from `eval` and the like.
	uint32_t first_line;
	uint32_t length;
	VECTOR(uint32_t) line_ends;
};

void v8_functions_free(struct v8_functions *functions)
{
	id_map_for_each (entry, &functions->scripts)
		vector_free(&((struct script *)entry->pointer)->line_ends);
	id_map_free(&functions->scripts);
	id_map_free(&functions->by_shared);
	id_map_free(&functions->names);
	arena_free(&functions->arena);
	*functions = (struct v8_functions){0};
}

static const char *keep_text(struct v8_functions *functions, const char *text)
{
	if (!text)
		return NULL;
	functions->held_bytes += strlen(text);
	return arena_copy(&functions->arena, text, strlen(text));
}

const struct v8_name *v8_intern_name(struct v8_functions *functions, struct location location,
				     const struct v8_name *caller)
{
	uint64_t id = XXH3_64bits_withSeed(&location.line, sizeof(location.line), caller ? caller->id : 0);

	id = XXH3_64bits_withSeed(location.function, strlen(location.function), id);
	id = (location.file ? XXH3_64bits_withSeed(location.file, strlen(location.file), id) : id) | 1;
	struct v8_name *name = id_map_find(&functions->names, id);

	if (name)
		return name;
	name = arena_allocate(&functions->arena, sizeof(*name));
	*name = (struct v8_name){
		id,
		{keep_text(functions, location.function), keep_text(functions, location.file), location.line},
		caller};
	functions->held_bytes += sizeof(*name);
	id_map_put(&functions->names, id, name);
	return name;
}

// What has no name has 0, `undefined` or an empty string in its place.
static bool read_optional_name(struct v8_heap *heap, uint64_t word, char name[INTERPRETER_TEXT_BYTES])
{
	return !word || v8_has_type(heap, word, V8_TYPE_ODDBALL) || v8_read_string(heap, word, name);
}

static void find_line_ends(void *context, const uint16_t *units, size_t count)
{
	struct script *script = context;

	for (size_t i = 0; i < count; i++)
		if (units[i] == '\n' && script->line_ends.count < SOURCE_LINES_MAX)
			vector_push(&script->line_ends, script->length + (uint32_t)i);
	script->length += (uint32_t)count;
}

// Each isolate counts its scripts, so an address and an ID never mean two of them.
static uint64_t script_key(struct v8_heap *heap, v8_object script)
{
	return XXH3_64bits_withSeed(&script, sizeof(script), v8_field(heap, script, SCRIPT_ID));
}

static const struct script *read_script(struct v8_functions *functions, struct v8_heap *heap,
					v8_object object)
{
	uint64_t key = script_key(heap, object);
	struct script *script = id_map_find(&functions->scripts, key);

	if (script || functions->held_bytes / 2 >= V8_KEPT_BYTES_MAX)
		return script;
	struct script found = {.first_line =
				       (uint32_t)v8_integer(v8_field(heap, object, SCRIPT_FIRST_LINE)) + 1};
	v8_object name = v8_field(heap, object, SCRIPT_NAME);
	char file[INTERPRETER_TEXT_BYTES] = "";

	if (!read_optional_name(heap, name, file) ||
	    !v8_visit_string(heap, v8_field(heap, object, SCRIPT_SOURCE), SOURCE_UNITS_MAX, find_line_ends,
			     &found)) {
		vector_free(&found.line_ends);
		return NULL;
	}
	if (*file)
		found.file = keep_text(functions, v8_script_path(file));
	script = arena_allocate(&functions->arena, sizeof(*script));
	*script = found;
	functions->held_bytes += sizeof(*script) + script->line_ends.capacity * sizeof(uint32_t);
	id_map_put(&functions->scripts, key, script);
	return script;
}

static uint32_t line_of(const struct script *script, uint32_t position)
{
	size_t low = 0, high = script->line_ends.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (script->line_ends.items[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}
	return script->first_line + (uint32_t)low;
}

// A ScopeInfo is a row of parts, and its flags say which are there.
static bool read_scope(struct v8_heap *heap, v8_object scope, char name[INTERPRETER_TEXT_BYTES],
		       uint32_t *position)
{
	uint64_t word = v8_field(heap, scope, SCOPE_FLAGS);
	uint32_t flags = (uint32_t)word ? (uint32_t)word : (uint32_t)v8_integer(word);
	uint64_t locals = (uint32_t)v8_integer(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
	uint64_t index = heap->layout.at[V8_SCOPE_FIRST_VARIABLE_INDEX];
	bool is_position_fixed = index > SCOPE_FIXED_FIELDS;

	index += (locals > SCOPE_INLINE_NAMES_MAX ? 1 : locals) + locals +
		 !!(flags & SCOPE_HAS_CLASS_VARIABLE);
	*name = '\0';
	if (flags & SCOPE_HAS_NAME) {
		if (!read_optional_name(heap, v8_field(heap, scope, SCOPE_FLAGS + index * V8_WORD), name))
			return false;
		index += 2;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		v8_object inferred = v8_field(heap, scope, SCOPE_FLAGS + index++ * V8_WORD);

		if (!*name && !read_optional_name(heap, inferred, name))
			return false;
	}
	word = v8_field(heap, scope,
			SCOPE_FLAGS + (is_position_fixed ? SCOPE_FIXED_FIELDS : index) * V8_WORD);
	*position = (uint32_t)MAX(v8_integer(word), 0);
	return !(uint32_t)word;
}

static v8_object script_of(struct v8_heap *heap, v8_object shared)
{
	if (!v8_has_type(heap, shared, V8_TYPE_SHARED))
		return 0;
	v8_object script = v8_field(heap, shared, heap->layout.at[V8_SHARED_SCRIPT]);

	if (v8_has_type(heap, script, V8_TYPE_DEBUG_INFO))
		script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
	return v8_has_type(heap, script, V8_TYPE_SCRIPT) ? script : 0;
}

// 0 unless it is a function with a script.
static uint64_t function_key(struct v8_heap *heap, v8_object shared)
{
	v8_object script = script_of(heap, shared);
	uint64_t parts[] = {shared, v8_field32(heap, shared,
					       heap->layout.at[V8_SHARED_FLAGS] + SHARED_NUMBER_AFTER_FLAGS)};

	return script ? XXH3_64bits_withSeed(parts, sizeof(parts), script_key(heap, script)) : 0;
}

// It reads afresh, since blocks from before and after a collection do not fit together.
static const struct v8_name *read_function(struct v8_functions *functions, struct v8_heap *heap,
					   v8_object shared, uint64_t key)
{
	v8_forget_blocks(heap);
	if (function_key(heap, shared) != key)
		return NULL;
	v8_object scope = v8_field(heap, shared, heap->layout.at[V8_SHARED_NAME]);
	char function[INTERPRETER_TEXT_BYTES], text[INTERPRETER_TEXT_BYTES];
	uint32_t position;

	if (!v8_has_type(heap, scope, V8_TYPE_SCOPE_INFO) || !read_scope(heap, scope, function, &position))
		return NULL;
	const struct script *script = read_script(functions, heap, script_of(heap, shared));

	if (!script)
		return NULL;
	struct location location = {text, script->file, line_of(script, position)};

	v8_format_name(text, sizeof(text), function, location.file, location.line);
	return v8_intern_name(functions, location, NULL);
}

const struct v8_name *v8_name_function(struct v8_functions *functions, struct v8_heap *heap, v8_object shared)
{
	uint64_t key = function_key(heap, shared);
	const struct v8_name *name = id_map_find(&functions->by_shared, key);

	if (name || !key)
		return name;
	// A collection can still fall within one reading, but would not give two the same wrong name.
	name = read_function(functions, heap, shared, key);
	if (!name || name != read_function(functions, heap, shared, key))
		return NULL;
	functions->held_bytes += sizeof(struct id_entry);
	id_map_put(&functions->by_shared, key, (void *)name);
	return name;
}

// Its type is not checked: to move an object, the collector overwrites just that.
v8_object v8_shared_of_closure(struct v8_heap *heap, v8_object closure)
{
	v8_object shared = v8_field(heap, closure, heap->layout.at[V8_FUNCTION_SHARED]);

	return v8_has_type(heap, shared, V8_TYPE_SHARED) ? shared : 0;
}

v8_object v8_shared_of_feedback(struct v8_heap *heap, v8_object feedback)
{
	v8_object shared = v8_field(heap, feedback, FEEDBACK_SHARED);

	return v8_has_type(heap, shared, V8_TYPE_SHARED) ? shared : 0;
}

v8_object v8_bytecode_of_shared(struct v8_heap *heap, v8_object shared)
{
	v8_object data = v8_field(heap, shared, SHARED_DATA);

	if (v8_has_type(heap, data, V8_TYPE_CODE))
		data = v8_field(heap, data, heap->layout.at[V8_CODE_DATA]);
	if (v8_has_type(heap, data, V8_TYPE_INTERPRETER_DATA))
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_has_type(heap, data, V8_TYPE_BYTECODE) ? data : 0;
}

bool v8_is_builtin(struct v8_heap *heap, v8_object shared)
{
	return shared && !v8_is_object(v8_field(heap, shared, SHARED_DATA));
}
