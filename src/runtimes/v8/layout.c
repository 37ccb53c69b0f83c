// Takes the layout from V8's `v8dbg_` symbols, and what those leave out from a table of versions.
#include "runtimes/v8/layout.h"

#include "base/number.h"
#include "base/text.h"
#include "runtimes/interpreter.h"

static const char operands_12[] = "5333213432103311111111111111111101111121";
static const char operands_13[] = "643321343331003311101111111111111111101111121";

// From V8's code.h, code-kind.h, embedded-data.h, source-position-table.cc, maglev-safepoint-table.h and
// translation-opcode.h.
static const struct version {
	uint32_t major, minor;
	uint32_t code_data, code_positions, regexp_kind, position_flag_bits, safepoint_count,
		builtin_row_bytes;
	const char *operand_counts;
} versions[] = {
	{10, 2, 16, 24, 3, 1, 0, 28, NULL},       // Node.js 18
	{11, 3, 16, 24, 3, 1, 0, 32, NULL},       // 20
	{12, 4, 8, 16, 3, 1, 0, 12, operands_12}, // 22
	{13, 6, 8, 16, 3, 1, 4, 12, operands_13}, // 24
	{14, 1, 8, 16, 3, 2, 4, 12, operands_13}, // 25
	{14, 6, 8, 16, 4, 2, 4, 12, operands_13}, // 26
};

// A symbol's name ends with its field's type, which changes between versions. So these are beginnings.
static const struct description {
	enum v8_fact fact;
	const char *prefix;
	uint32_t otherwise; // For the versions before the symbol came.
	bool is_optional;
} descriptions[] = {
	{V8_TYPE_BYTECODE, .prefix = "type_BytecodeArray__"},
	{V8_TYPE_CODE, .prefix = "type_Code__"},
	{V8_TYPE_DEBUG_INFO, .prefix = "type_DebugInfo__"},
	{V8_TYPE_INSTRUCTIONS, "type_InstructionStream__", .is_optional = true},
	{V8_TYPE_INTERPRETER_DATA, .prefix = "type_InterpreterData__"},
	{V8_TYPE_ODDBALL, .prefix = "type_Oddball__"},
	{V8_TYPE_SCOPE_INFO, .prefix = "type_ScopeInfo__"},
	{V8_TYPE_SCRIPT, .prefix = "type_Script__"},
	{V8_TYPE_SHARED, .prefix = "type_SharedFunctionInfo__"},
	{V8_TYPE_SHARED_WRAPPER, "type_SharedFunctionInfoWrapper__", .is_optional = true},
	{V8_TYPE_TRUSTED_BYTES, "type_TrustedByteArray__", .is_optional = true},
	{V8_FUNCTION_SHARED, .prefix = "class_JSFunction__shared__"},
	{V8_SHARED_NAME, .prefix = "class_SharedFunctionInfo__name_or_scope_info__"},
	{V8_SHARED_SCRIPT, .prefix = "class_SharedFunctionInfo__script_"},
	{V8_SHARED_FLAGS, .prefix = "class_SharedFunctionInfo__flags__"},
	{V8_SCOPE_FIRST_VARIABLE_INDEX, .prefix = "scopeinfo_idx_first_vars"},
	{V8_CODE_START, "class_Code__instruction_start__", .otherwise = 40},
	{V8_CODE_SIZE, "class_Code__instruction_size__", .otherwise = 56},
	{V8_CODE_FLAGS, "class_Code__flags__", .otherwise = 48},
	{V8_KIND_BASELINE, .prefix = "CodeKindBaseline"},
	{V8_DEOPT_LITERALS_INDEX, "DeoptimizationDataLiteralArrayIndex", .otherwise = 2},
	{V8_DEOPT_ID_INDEX, "DeoptimizationDataOptimizationIdIndex", .otherwise = 5},
	{V8_DEOPT_INLININGS_INDEX, "DeoptimizationDataInliningPositionsIndex", .otherwise = 7},
};

static uint32_t number_at(struct binary *binary, uint64_t address)
{
	struct section bytes = binary_bytes_at_address(binary, address);
	struct cursor in = cursor_over(bytes.bytes, bytes.size);

	return cursor_u32(&in);
}

static bool read_number(struct binary *binary, const char *name, uint32_t *number)
{
	struct elf_range symbol;

	if (!interpreter_find_symbol(binary, name, false, &symbol))
		return false;
	*number = number_at(binary, symbol.start);
	return true;
}

bool v8_read_version(struct binary *binary, struct v8_layout *layout)
{
	*layout = (struct v8_layout){.architecture = binary_architecture(binary)};
	return read_number(binary, "_ZN2v88internal7Version6major_E", &layout->major) &&
	       read_number(binary, "_ZN2v88internal7Version6minor_E", &layout->minor);
}

static void read_descriptions(struct binary *binary, struct v8_layout *layout)
{
	static const char common_prefix[] = "v8dbg_";
	struct section symbols = binary_section(binary, ".dynsym"), names = binary_section(binary, ".dynstr");

	for (struct cursor in = cursor_over(symbols.bytes, symbols.size);
	     cursor_left(&in) >= sizeof(Elf64_Sym);) {
		struct cursor text = cursor_over(names.bytes, names.size);
		Elf64_Sym symbol;

		cursor_read(&in, &symbol, sizeof(symbol));
		if (symbol.st_size != sizeof(uint32_t))
			continue;
		cursor_seek(&text, symbol.st_name);
		const char *name = cursor_string(&text);

		if (text.failed || !starts_with(name, common_prefix))
			continue;
		for (size_t i = 0; i < COUNT_OF(descriptions); i++)
			if (starts_with(name + strlen(common_prefix), descriptions[i].prefix))
				layout->at[descriptions[i].fact] = number_at(binary, symbol.st_value);
	}
}

bool v8_read_layout(struct binary *binary, struct v8_layout *layout)
{
	const struct version *version = NULL;
	uint32_t pointer_bytes;

	for (size_t i = 0; i < COUNT_OF(versions); i++)
		if (versions[i].major == layout->major && versions[i].minor == layout->minor)
			version = &versions[i];
	// A build with compressed pointers has other offsets throughout.
	if (!version || !read_number(binary, "v8dbg_TaggedSize", &pointer_bytes) ||
	    pointer_bytes != sizeof(uint64_t))
		return false;
	read_descriptions(binary, layout);
	for (const struct description *row = descriptions; row < descriptions + COUNT_OF(descriptions);
	     row++) {
		if (!layout->at[row->fact])
			layout->at[row->fact] = row->otherwise;
		if (!layout->at[row->fact] && !row->is_optional)
			return false;
	}
	layout->at[V8_CODE_DATA] = version->code_data;
	layout->at[V8_CODE_POSITIONS] = version->code_positions;
	layout->at[V8_KIND_REGEXP] = version->regexp_kind;
	layout->at[V8_POSITION_FLAG_BITS] = version->position_flag_bits;
	layout->at[V8_SAFEPOINT_COUNT] = version->safepoint_count;
	layout->at[V8_BUILTIN_ROW_BYTES] = version->builtin_row_bytes;
	layout->operand_counts = version->operand_counts;
	return true;
}
