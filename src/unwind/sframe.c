// Decodes SFrame, as the specification that comes with binutils lays it out.
#include "unwind/sframe.h"

#include "unwind/arch/dwarf_registers.h"

enum {
	MAGIC = 0xdee2,
	VERSION_MAX = 3,
	ABI_ARM64 = 2,
	ABI_X86_64 = 3,
	FLAG_SORTED = 1,
	FLAG_START_IS_RELATIVE = 4, // To its own field, not to the section.

	INFO_ROW_TYPE = 0x0f,
	INFO_REPEATS = 0x10, // The rows describe one entry of a PLT.
	INFO_SIGNAL_FRAME = 0x80,
	TYPE_MASK = 0x1f,
	TYPE_FLEXIBLE = 1,
	VERSION_1_REPEAT_BYTES = 16,

	CONTROL_REGISTER = 1,
	CONTROL_LOAD = 2,
	CONTROL_NUMBER_SHIFT = 3,
};

struct function {
	struct address_range range;
	struct cursor rows;
	uint32_t row_count;
	uint8_t info, type, repeat_bytes;
};

struct row {
	struct cursor words;
	unsigned word_width; // The base-2 logarithm of their size.
	bool from_sp;
};

static size_t function_bytes(const struct sframe *table)
{
	return table->version == 1 ? 17 : table->version == 2 ? 20 : 16;
}

static struct cursor part_of(struct cursor body, uint64_t offset, uint64_t size)
{
	cursor_seek(&body, offset);
	return cursor_slice(&body, size);
}

bool sframe_open(struct sframe *table, struct section section, enum architecture architecture,
		 struct error *err)
{
	struct cursor in = cursor_over(section.bytes, section.size);
	uint16_t magic = cursor_u16(&in);
	struct sframe read = {
		.address = section.address, .version = cursor_u8(&in), .architecture = architecture};

	read.flags = cursor_u8(&in);
	uint8_t abi = cursor_u8(&in);

	cursor_u8(&in); // A fixed offset of FP, which no supported ABI has.
	read.return_address_offset = (int8_t)cursor_u8(&in);
	uint8_t extra_header_bytes = cursor_u8(&in);

	read.function_count = cursor_u32(&in);
	cursor_u32(&in); // The number of rows.
	uint32_t rows_size = cursor_u32(&in), functions_offset = cursor_u32(&in),
		 rows_offset = cursor_u32(&in);

	cursor_take(&in, extra_header_bytes);
	if (magic != MAGIC)
		return fail(err, ".sframe does not start with its magic number");
	if (!read.version || read.version > VERSION_MAX)
		return fail(err, "SFrame version %u is not supported, only 1 to %d", read.version,
			    VERSION_MAX);
	if (abi != (architecture == ARCHITECTURE_ARM64 ? ABI_ARM64 : ABI_X86_64))
		return fail(err, "SFrame for ABI %u is not supported", abi);
	if (!(read.flags & FLAG_SORTED))
		return fail(err, ".sframe is not sorted; link with GNU ld, which merges it");
	read.functions =
		part_of(in, in.position + functions_offset, read.function_count * function_bytes(&read));
	read.functions_address = section.address + in.position + functions_offset;
	read.rows = part_of(in, in.position + rows_offset, rows_size);
	if (read.functions.failed || read.rows.failed)
		return fail(err, ".sframe is cut short");
	*table = read;
	return true;
}

static struct function read_function(const struct sframe *table, size_t index)
{
	size_t offset = index * function_bytes(table);
	struct cursor in = part_of(table->functions, offset, function_bytes(table));
	struct function function = {.rows = table->rows, .repeat_bytes = VERSION_1_REPEAT_BYTES};

	function.range.start =
		(table->version == 3 ? cursor_u64(&in) : (uint64_t)(int32_t)cursor_u32(&in)) +
		(table->flags & FLAG_START_IS_RELATIVE ? table->functions_address + offset : table->address);
	function.range.end = function.range.start + cursor_u32(&in);
	cursor_seek(&function.rows, cursor_u32(&in));
	if (table->version == 3) {
		function.row_count = cursor_u16(&function.rows);
		function.info = cursor_u8(&function.rows);
		function.type = cursor_u8(&function.rows) & TYPE_MASK;
		function.repeat_bytes = cursor_u8(&function.rows);
		return function;
	}
	function.row_count = cursor_u32(&in);
	function.info = cursor_u8(&in);
	if (table->version == 2)
		function.repeat_bytes = cursor_u8(&in);
	return function;
}

static bool find_function(const struct sframe *table, uint64_t address, struct function *function)
{
	size_t low = 0, high = table->function_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (read_function(table, middle).range.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		*function = read_function(table, low - 1);
	return low && address < function->range.end;
}

bool sframe_function_range(const struct sframe *table, uint64_t address, struct address_range *range)
{
	struct function function;

	if (!find_function(table, address, &function))
		return false;
	*range = function.range;
	return true;
}

static uint32_t read_unsigned(struct cursor *in, unsigned width)
{
	if (width > 2)
		cursor_fail(in);
	return width == 0 ? cursor_u8(in) : width == 1 ? cursor_u16(in) : cursor_u32(in);
}

static int32_t read_offset(struct row *row)
{
	uint32_t value = read_unsigned(&row->words, row->word_width);

	return row->word_width == 0 ? (int8_t)value : row->word_width == 1 ? (int16_t)value : (int32_t)value;
}

static bool find_row(struct function *function, uint64_t address, struct row *row)
{
	uint64_t offset = address - function->range.start;
	bool found = false;

	if (function->info & INFO_REPEATS) {
		if (!function->repeat_bytes)
			return false;
		offset %= function->repeat_bytes;
	}
	for (uint32_t i = 0; i < function->row_count && !function->rows.failed; i++) {
		if (read_unsigned(&function->rows, function->info & INFO_ROW_TYPE) > offset)
			break;
		uint8_t info = cursor_u8(&function->rows);

		*row = (struct row){.word_width = info >> 5 & 3, .from_sp = info & 1};
		row->words = cursor_slice(&function->rows, (uint64_t)(info >> 1 & 0x0f) << row->word_width);
		found = true;
	}
	return found && !function->rows.failed;
}

// Leaves the rule as it is where the row has nothing, or only padding, for it.
static void read_flexible_rule(const struct sframe *table, struct row *row, struct register_rule *rule)
{
	uint32_t control = cursor_left(&row->words) ? read_unsigned(&row->words, row->word_width) : 0;

	if (!control)
		return;
	*rule = (struct register_rule){.kind = control & CONTROL_LOAD ? REGISTER_RULE_AT_OFFSET
								      : REGISTER_RULE_IS_OFFSET,
				       .offset = read_offset(row)};
	if (control & CONTROL_REGISTER) {
		rule->kind = control & CONTROL_LOAD ? REGISTER_RULE_AT_REGISTER : REGISTER_RULE_IS_REGISTER;
		rule->base = register_from_dwarf(control >> CONTROL_NUMBER_SHIFT, table->architecture);
	}
}

bool sframe_rules(const struct sframe *table, uint64_t address, struct rules *rules)
{
	struct function function;
	struct row row;

	if (!find_function(table, address, &function) || function.type > TYPE_FLEXIBLE ||
	    !find_row(&function, address, &row))
		return false;
	*rules = rules_for_frame(row.from_sp ? REGISTER_SP : REGISTER_FP, 0, table->architecture);
	rules->registers[REGISTER_IP] = has_link_register(table->architecture)
						? register_rule_in(REGISTER_LINK)
						: register_rule_at(table->return_address_offset);
	rules_forget_others(rules);
	if (!cursor_left(&row.words)) {
		rules->registers[REGISTER_IP] = (struct register_rule){.kind = REGISTER_RULE_UNDEFINED};
	} else if (function.type == TYPE_FLEXIBLE) {
		read_flexible_rule(table, &row, &rules->cfa);
		read_flexible_rule(table, &row, &rules->registers[REGISTER_IP]);
		read_flexible_rule(table, &row, &rules->registers[REGISTER_FP]);
	} else {
		rules->cfa.offset = read_offset(&row);
		if (has_link_register(table->architecture) && cursor_left(&row.words))
			rules->registers[REGISTER_IP] = register_rule_at(read_offset(&row));
		if (cursor_left(&row.words))
			rules->registers[REGISTER_FP] = register_rule_at(read_offset(&row));
	}
	if (table->version == 3 && (function.info & INFO_SIGNAL_FRAME))
		rules->flags |= RULE_INTERRUPTS | RULE_SWITCHES_STACK;
	return !row.words.failed;
}
