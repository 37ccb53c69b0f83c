// A table of code by its key, in two generations.
#include "runtimes/code_table.h"

#include <xxhash.h>

#include "base/arena.h"
#include "base/id_map.h"

// About 20,000 functions: more than a large service runs, unless it keeps generating code.
enum { GENERATION_BYTES = 8 << 20 };

struct code {
	const struct interpreter_operations *operations;
	struct code_parts parts;
	const char *function, *file; // NULL for code that is hidden.
	uint64_t function_id;
	// Callers stay at one instruction from stack to stack, and a line table is searched from its start.
	uint64_t last_instruction;
	uint32_t last_line;
};

struct generation {
	struct id_map by_key;
	struct arena arena;
	size_t bytes;
};

struct code_table {
	struct generation current, previous;
	uint32_t generation;
	VECTOR(struct interpreted_frame) frames;
	VECTOR(char) texts;
	VECTOR(char) stack;
};

struct code_table *code_table_new(void)
{
	return NEW(struct code_table);
}

static void generation_free(struct generation *generation)
{
	id_map_free(&generation->by_key);
	arena_free(&generation->arena);
}

void code_table_free(struct code_table *table)
{
	if (!table)
		return;
	generation_free(&table->current);
	generation_free(&table->previous);
	vector_free(&table->frames);
	vector_free(&table->texts);
	vector_free(&table->stack);
	free(table);
}

static void *keep(struct generation *generation, const void *bytes, size_t size)
{
	generation->bytes += size;
	return arena_copy(&generation->arena, bytes, size);
}

static bool split_parts(struct code_parts *parts, const struct code_layout *layout,
			const struct walked_code *walked, struct cursor in)
{
	for (size_t i = 0; i < LAYOUT_PARTS; i++) {
		parts->parts[i] = cursor_slice(&in, walked->part_sizes[i]);
		parts->forms[i] = walked->part_forms[i];
	}
	// A part that could be measured but not copied would give the code a wrong name.
	return !in.failed && (parts->parts[0].size || layout->may_lack_first_part);
}

void code_table_add(struct code_table *table, const struct interpreter *interpreter,
		    const struct walked_code *walked)
{
	struct generation *current = &table->current;
	struct code_names names;
	size_t size = walked->size;

	if (code_table_has(table, walked->key))
		return;
	if (current->bytes > GENERATION_BYTES) {
		generation_free(&table->previous);
		table->previous = TAKE_AS(*current, (struct generation){0});
		table->generation++;
	}

	struct code code = {.operations = interpreter->operations,
			    .parts = {.dialect = interpreter->layout.dialect,
				      .is_builtin = walked->kind == CODE_BUILTIN,
				      .first_line = walked->first_line}};

	if (!split_parts(&code.parts, &interpreter->layout.codes[walked->kind % CODE_KINDS], walked,
			 cursor_over(keep(current, walked->bytes, size), size)))
		return;
	if (code.operations->name_code(&code.parts, &names)) {
		if (code.parts.is_builtin)
			snprintf(names.file, sizeof(names.file), BUILTIN_FILE);
		code.function = keep(current, names.function, strlen(names.function) + 1);
		code.file = keep(current, names.file, strlen(names.file) + 1);
		code.function_id = XXH3_64bits_withSeed(code.function, strlen(code.function),
							XXH3_64bits(code.file, strlen(code.file)));
	}
	id_map_put(&current->by_key, walked->key, keep(current, &code, sizeof(code)));
}

bool code_table_has(const struct code_table *table, uint64_t key)
{
	return id_map_find(&table->current.by_key, key);
}

uint32_t code_table_generation(const struct code_table *table)
{
	return table->generation;
}

static uint32_t add_text(struct code_table *table, const char *text)
{
	uint32_t position = (uint32_t)table->texts.count;

	vector_append(&table->texts, text, strlen(text) + 1);
	return position;
}

static void add_frame(struct code_table *table, struct code *code, uint64_t instruction)
{
	const struct interpreted_frame *callee =
		table->frames.count ? &table->frames.items[table->frames.count - 1] : NULL;
	bool recurses = callee && callee->function_id == code->function_id;

	if (!code->parts.is_builtin && (!code->last_line || code->last_instruction != instruction)) {
		code->last_instruction = instruction;
		code->last_line = code->operations->find_line(&code->parts, instruction);
	}
	vector_push(&table->frames, (struct interpreted_frame){
					    .function_id = code->function_id,
					    .name = recurses ? callee->name : add_text(table, code->function),
					    .file = recurses ? callee->file : add_text(table, code->file),
					    .line = code->last_line,
				    });
}

static bool add_frames(struct code_table *table, const struct walked_stack *walked)
{
	for (uint32_t i = 0; i < walked->count; i++) {
		const struct walked_frame *frame = &walked->frames[i];
		struct code *code = id_map_find(&table->current.by_key, frame->code)
					    ?: id_map_find(&table->previous.by_key, frame->code);

		if (!code)
			return false;
		if (code->function)
			add_frame(table, code, frame->instruction);

		// A hidden frame leaves its entry to the frame that it called.
		struct interpreted_frame *last =
			table->frames.count ? &table->frames.items[table->frames.count - 1] : NULL;

		if (frame->entry && last && !last->is_entry) {
			last->is_entry = true;
			last->entry_address = frame->entry == ENTRY_WITHOUT_ADDRESS ? 0 : frame->entry;
		}
	}
	return true;
}

struct interpreted_stack *code_table_name_stack(struct code_table *table, const struct walked_stack *walked)
{
	struct interpreted_stack head = {
		.end = walked->end == WALKED_TOO_DEEP ? WALK_DEPTH_LIMIT : WALK_ROOT,
		.is_collecting_garbage = walked->is_collecting_garbage,
		.position = walked->position,
		.thread_state = walked->thread_state,
		.lock_holder = walked->lock_holder,
		.lock_condition = walked->lock_condition,
		.root_frame = walked->root_frame,
	};

	if (walked->end == WALKED_NO_THREAD)
		return NULL;
	table->frames.count = table->texts.count = table->stack.count = 0;
	if (walked->end == WALKED_TORN || !add_frames(table, walked)) {
		head.end = WALK_INTERPRETER_TORN;
		table->frames.count = table->texts.count = 0;
	}

	size_t frame_bytes = table->frames.count * sizeof(struct interpreted_frame);

	head.count = (uint32_t)table->frames.count;
	head.size = (uint32_t)(sizeof(head) + frame_bytes + table->texts.count);
	vector_append(&table->stack, &head, sizeof(head));
	vector_append(&table->stack, table->frames.items, frame_bytes);
	vector_append(&table->stack, table->texts.items, table->texts.count);
	return (struct interpreted_stack *)table->stack.items;
}
