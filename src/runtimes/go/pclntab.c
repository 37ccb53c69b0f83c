// Decodes `pclntab`, as Go's runtime/symtab.go lays it out.
#include "runtimes/go/pclntab.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
	INDEX_ENTRY_BYTES = 8,
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3,
	FLAG_WRITES_SP = 2,
	NO_VALUE = -1,
};

struct function {
	uint32_t entry, end, name, unit;
	uint32_t file_values, line_values, inline_values; // Offsets into the table's values; 0 for none.
	uint32_t inline_tree, depth_values;
	uint8_t id, flags;
};

static struct cursor at(struct cursor in, uint64_t position)
{
	cursor_seek(&in, position);
	return in;
}

static uint32_t u32_at(struct cursor in, uint64_t position)
{
	cursor_seek(&in, position);
	uint32_t value = cursor_u32(&in);

	return in.failed ? UINT32_MAX : value;
}

static const char *string_at(struct cursor in, uint64_t position)
{
	cursor_seek(&in, position);
	const char *text = cursor_string(&in);

	return *text ? text : NULL;
}

bool go_table_parse(struct go_table *table, struct cursor in)
{
	struct cursor *parts[] = {&table->names, &table->unit_files, &table->files, &table->values,
				  &table->functions};
	uint32_t magic = cursor_u32(&in);
	uint16_t padding = cursor_u16(&in);

	*table = (struct go_table){.since_1_20 = magic == MAGIC_1_20, .function_data = cursor_over(NULL, 0)};
	table->instruction_bytes = cursor_u8(&in);
	table->word_bytes = cursor_u8(&in);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || !table->instruction_bytes ||
	    (table->word_bytes != 4 && table->word_bytes != 8))
		return false;
	table->function_count = go_table_word(table, &in);
	go_table_word(table, &in); // The number of files.
	table->text_address = go_table_word(table, &in);
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++) {
		struct cursor rest = at(in, go_table_word(table, &in));

		*parts[i] = cursor_slice(&rest, cursor_left(&rest));
	}
	return !in.failed && table->function_count &&
	       table->function_count < table->functions.size / INDEX_ENTRY_BYTES;
}

static bool read_function(const struct go_table *table, uint32_t position, struct function *function)
{
	struct cursor in = at(table->functions, position);

	function->entry = cursor_u32(&in);
	function->name = cursor_u32(&in);
	cursor_take(&in, 8); // Argument size and deferreturn.
	function->depth_values = cursor_u32(&in);
	function->file_values = cursor_u32(&in);
	function->line_values = cursor_u32(&in);
	uint32_t pcdata_count = cursor_u32(&in);
	function->unit = cursor_u32(&in);
	cursor_take(&in, table->since_1_20 ? 4 : 0); // First line.
	function->id = cursor_u8(&in);
	function->flags = cursor_u8(&in);
	cursor_take(&in, 1);
	uint8_t funcdata_count = cursor_u8(&in);
	struct cursor pcdata = cursor_slice(&in, pcdata_count * UINT64_C(4));
	struct cursor funcdata = cursor_slice(&in, funcdata_count * UINT64_C(4));

	function->inline_values = u32_at(pcdata, PCDATA_INLINE_INDEX * 4);
	function->inline_tree = u32_at(funcdata, FUNCDATA_INLINE_TREE * 4);
	return !in.failed;
}

static bool find_function(const struct go_table *table, uint64_t text_offset, struct function *function)
{
	uint64_t low = 0, high = table->function_count + 1; // One more entry marks the end.

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (u32_at(table->functions, middle * INDEX_ENTRY_BYTES) <= text_offset)
			low = middle + 1;
		else
			high = middle;
	}
	function->end = u32_at(table->functions, low * INDEX_ENTRY_BYTES);
	return low && low <= table->function_count &&
	       read_function(table, u32_at(table->functions, low * INDEX_ENTRY_BYTES - 4), function);
}

// A table of values is pairs of varints: a zigzag change of value, and for how many instructions it holds.
static int32_t value_at(const struct go_table *table, uint32_t position, uint64_t function_offset)
{
	struct cursor in = at(table->values, position);
	uint32_t value = (uint32_t)NO_VALUE;

	for (uint64_t end = 0; position && !in.failed;) {
		uint32_t change = cursor_uleb(&in);

		if (!change && end)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += cursor_uleb(&in) * table->instruction_bytes;
		if (function_offset < end)
			return (int32_t)value;
	}
	return NO_VALUE;
}

static struct location locate(const struct go_table *table, const struct function *function, uint32_t name,
			      uint64_t function_offset)
{
	int32_t file = value_at(table, function->file_values, function_offset);
	int32_t line = value_at(table, function->line_values, function_offset);
	struct location location = {.function = string_at(table->names, name), .line = line < 0 ? 0 : line};

	if (file >= 0)
		location.file = string_at(table->files,
					  u32_at(table->unit_files, ((uint64_t)function->unit + file) * 4));
	return location;
}

// Gives the name of the call that is inlined at the offset, and the offset of an instruction of its caller.
static bool find_inlined(const struct go_table *table, const struct function *function, uint64_t offset,
			 uint32_t *name, uint64_t *caller_offset)
{
	int32_t index = value_at(table, function->inline_values, offset);

	if (index < 0)
		return false;
	uint64_t entry = function->inline_tree + (uint64_t)index * (table->since_1_20 ? 16 : 20);
	struct cursor in = at(table->function_data, entry + (table->since_1_20 ? 4 : 12));

	*name = cursor_u32(&in);
	*caller_offset = cursor_u32(&in);
	return !in.failed;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct locations *found)
{
	uint64_t offset = address - table->text_address, caller_offset;
	struct function function;
	uint32_t name;

	found->count = 0;
	if (!find_function(table, offset, &function) || !string_at(table->names, function.name))
		return false;
	offset -= function.entry;
	// Padding and C code lie between functions, and only the lines tell where one ends.
	if (value_at(table, function.line_values, offset) < 0)
		return false;
	while (found->count < INLINE_DEPTH_MAX &&
	       find_inlined(table, &function, offset, &name, &caller_offset)) {
		locations_add(found, locate(table, &function, name, offset));
		offset = caller_offset;
	}
	struct location outermost = locate(table, &function, function.name, offset);

	// The line of an inlined call that could not be named is no line of this function.
	if (value_at(table, function.inline_values, offset) >= 0)
		outermost = (struct location){.function = outermost.function};
	locations_add(found, outermost);
	return true;
}

bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
	uint64_t offset = address - table->text_address;
	struct function function;

	if (!find_function(table, offset, &function))
		return false;
	int32_t depth = value_at(table, function.depth_values, offset - function.entry);

	*frame = (struct go_frame){
		string_at(table->names, function.name), table->text_address + function.entry,
		table->text_address + function.end,     (uint32_t)depth,
		function.flags & FLAG_WRITES_SP,        function.id};
	return depth >= 0 && frame->function;
}

bool go_frame_is_injected(const struct go_frame *frame)
{
	return strcmp(frame->function, "runtime.asyncPreempt") == 0 ||
	       strcmp(frame->function, "runtime.sigpanic0") == 0 ||
	       strcmp(frame->function, "runtime.sigpanic") == 0;
}

uint64_t go_table_function_address(const struct go_table *table, const char *name)
{
	for (uint64_t i = 0; i < table->function_count; i++) {
		struct function function;

		if (read_function(table, u32_at(table->functions, i * INDEX_ENTRY_BYTES + 4), &function) &&
		    strcmp(string_at(table->names, function.name) ?: "", name) == 0)
			return table->text_address + function.entry;
	}
	return 0;
}
