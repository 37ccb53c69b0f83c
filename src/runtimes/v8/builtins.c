// Lists the builtins from their symbols or from V8's own tables, and recognises copies of their block.
#include "runtimes/v8/builtins.h"

#include "base/number.h"
#include "base/text.h"
#include "runtimes/v8/arch/machine_code.h"

enum {
	BUILTINS_MAX = 8192, // V8 14 has 2,200.
	PAGE_BYTES = 4096,
	COMPARED_BYTES = 256,
	NO_COPY = 1,
	// From V8's embedded-data.h and builtins.cc.
	TABLE_OFFSET = 24,
	METADATA_BYTES = 24,
};

// A worker's copy goes when the worker ends, and nothing reports that.
static const uint64_t COPIES_LAST_NS = 5 * NS_PER_S;

static const char first_symbol[] = "Builtins_DeoptimizationEntry_Eager";

// Up to V8 12, even a stripped binary exports functions that return these.
enum accessor { ACCESSOR_CODE, ACCESSOR_CODE_SIZE, ACCESSOR_DATA, ACCESSOR_NAME, ACCESSOR_COUNT };

static const char *const accessors[ACCESSOR_COUNT] = {
	"_ZN2v88internal7Isolate23CurrentEmbeddedBlobCodeEv",
	"_ZN2v88internal7Isolate27CurrentEmbeddedBlobCodeSizeEv",
	"_ZN2v88internal7Isolate23CurrentEmbeddedBlobDataEv",
	"_ZN2v88internal8Builtins4nameENS0_7BuiltinE",
};

static enum v8_builtin_role role_of(const char *name)
{
	static const struct {
		const char *prefix;
		enum v8_builtin_role role;
	} roles[] = {
		{"InterpreterEntryTrampoline", V8_BUILTIN_INTERPRETER},
		{"InterpreterEnterAt", V8_BUILTIN_RESUMER},
		{"BaselineOrInterpreterEnterAt", V8_BUILTIN_RESUMER},
		{"InterpreterOnStackReplacement_ToBaseline", V8_BUILTIN_RESUMER},
		{"BaselineLeaveFrame", V8_BUILTIN_RESUMER},
		{"BaselineOutOfLinePrologue", V8_BUILTIN_FRAME_MAKER},
		{"JSEntry", V8_BUILTIN_ENTRY},
		{"JSConstructEntry", V8_BUILTIN_ENTRY},
		{"JSRunMicrotasksEntry", V8_BUILTIN_ENTRY},
		{"DeoptimizationEntry", V8_BUILTIN_DEOPTIMIZER},
	};

	for (size_t i = 0; i < COUNT_OF(roles); i++)
		if (starts_with(name, roles[i].prefix))
			return roles[i].role;
	return V8_BUILTIN_PLAIN;
}

static void add_builtin(struct v8_builtins *builtins, const char *name, uint64_t offset, uint64_t size)
{
	if (offset < builtins->code.size && size <= builtins->code.size - offset &&
	    builtins->list.count < BUILTINS_MAX)
		vector_push(
			&builtins->list,
			(struct v8_builtin){(uint32_t)offset,
					    (uint32_t)(offset + builtins->machine->find_prologue(
									builtins->code.bytes + offset, size)),
					    role_of(name), name});
}

static const char *text_at(struct section section, uint64_t offset)
{
	struct cursor in = cursor_over(section.bytes, section.size);

	cursor_seek(&in, offset);
	const char *text = cursor_string(&in);

	return in.failed ? "" : text;
}

static bool find_block_by_symbols(struct binary *binary, struct section *code)
{
	struct elf_range first, size;

	if (!interpreter_find_symbol(binary, first_symbol, true, &first) ||
	    !interpreter_find_symbol(binary, "v8_Default_embedded_blob_code_size_", true, &size))
		return false;
	struct section number = binary_bytes_at_address(binary, size.start);
	struct cursor in = cursor_over(number.bytes, number.size);
	uint32_t block_bytes = cursor_u32(&in);

	*code = binary_bytes_at_address(binary, first.start);
	code->address = first.start;
	code->size = MIN(code->size, block_bytes);
	return true;
}

static void list_by_symbols(struct v8_builtins *builtins, const struct jit_target *target)
{
	static const char prefix[] = "Builtins_";
	struct section symbols = binary_section(target->binary, ".symtab"),
		       names = binary_section(target->binary, ".strtab");

	for (struct cursor in = cursor_over(symbols.bytes, symbols.size);
	     cursor_left(&in) >= sizeof(Elf64_Sym);) {
		Elf64_Sym symbol;

		cursor_read(&in, &symbol, sizeof(symbol));
		uint64_t offset = symbol.st_value - builtins->code.address;
		const char *name = offset < builtins->code.size ? text_at(names, symbol.st_name) : "";

		if (starts_with(name, prefix))
			add_builtin(builtins, name + strlen(prefix), offset, symbol.st_size);
	}
	builtins->code.address += target->bias;
	builtins->have_symbols = true;
}

// The ELF addresses of what the accessors read.
static bool find_variables(struct binary *binary, uint64_t addresses[ACCESSOR_COUNT])
{
	const struct v8_machine_code *machine = v8_machine_code(binary_architecture(binary));

	for (size_t i = 0; i < ACCESSOR_COUNT; i++) {
		struct elf_range function;

		if (!interpreter_find_symbol(binary, accessors[i], false, &function))
			return false;
		struct section code = binary_bytes_at_address(binary, function.start);

		if (!machine->find_loaded_address(code.bytes, MIN(code.size, function.end - function.start),
						  function.start, &addresses[i]))
			return false;
	}
	return true;
}

static void list_by_tables(struct v8_builtins *builtins, const struct jit_target *target,
			   struct v8_heap *heap)
{
	uint64_t variables[ACCESSOR_COUNT];

	if (!find_variables(target->binary, variables))
		return;
	uint64_t start = v8_word(heap, target->bias + variables[ACCESSOR_CODE]);
	uint32_t size = (uint32_t)v8_word(heap, target->bias + variables[ACCESSOR_CODE_SIZE]);
	uint64_t table = v8_word(heap, target->bias + variables[ACCESSOR_DATA]);
	uint64_t row_bytes = heap->layout.at[V8_BUILTIN_ROW_BYTES], listed_bytes = 0;
	uint64_t alignment = builtins->machine->builtin_alignment;

	builtins->code = binary_bytes_at_address(target->binary, start - target->bias);
	builtins->code.address = start;
	builtins->code.size = MIN(builtins->code.size, size);
	// Nothing gives the table's length, but its builtins fill the block.
	for (uint64_t i = 0; table && i < BUILTINS_MAX && listed_bytes < builtins->code.size; i++) {
		uint64_t row = v8_word(heap, table + TABLE_OFFSET + i * row_bytes), length = row >> 32;
		uint64_t name = v8_word(heap, target->bias + variables[ACCESSOR_NAME] + i * METADATA_BYTES);

		add_builtin(builtins,
			    text_at(binary_bytes_at_address(target->binary, name - target->bias), 0),
			    (uint32_t)row, length);
		listed_bytes += (length / alignment + 1) * alignment;
	}
	if (listed_bytes == builtins->code.size)
		return;
	builtins->list.count = 0;
	builtins->are_unreadable = table && size && v8_word(heap, start);
}

bool v8_builtins_are_described(struct binary *binary)
{
	uint64_t variables[ACCESSOR_COUNT];
	struct section code;

	return find_variables(binary, variables) || find_block_by_symbols(binary, &code);
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct v8_builtin *)a)->offset, ((const struct v8_builtin *)b)->offset);
}

bool v8_builtins_load(struct v8_builtins *builtins, const struct jit_target *target, struct v8_heap *heap)
{
	builtins->machine = v8_machine_code(heap->layout.architecture);
	if (find_block_by_symbols(target->binary, &builtins->code))
		list_by_symbols(builtins, target);
	else
		list_by_tables(builtins, target, heap);
	uint64_t file_offset = 0;

	binary_address_to_offset(target->binary, builtins->code.address - target->bias, &file_offset);
	builtins->file_offset = (uint32_t)file_offset;
	vector_sort(&builtins->list, compare_offsets);
	return builtins->list.count;
}

void v8_builtins_free(struct v8_builtins *builtins)
{
	vector_free(&builtins->list);
	id_map_free(&builtins->copy_by_page);
}

// The start of the copy that the page belongs to, or NO_COPY; 0 if it cannot be read. A copy starts at a
// page.
static uint64_t find_copy(const struct v8_builtins *builtins, struct v8_heap *heap, uint64_t page)
{
	uint8_t bytes[COMPARED_BYTES];

	if (!v8_read(heap, page, bytes, sizeof(bytes)))
		return 0;
	for (size_t offset = 0; offset + sizeof(bytes) <= builtins->code.size; offset += PAGE_BYTES)
		if (memcmp(builtins->code.bytes + offset, bytes, sizeof(bytes)) == 0)
			return page - offset;
	return NO_COPY;
}

bool v8_builtins_hold(struct v8_builtins *builtins, struct v8_heap *heap, uint64_t address, uint32_t *offset)
{
	uint64_t start = builtins->code.address, page = address - address % PAGE_BYTES;

	if (address - start >= builtins->code.size) {
		if (heap->stack_ns > builtins->copies_ns + COPIES_LAST_NS && v8_word(heap, start)) {
			id_map_free(&builtins->copy_by_page);
			builtins->copies_ns = heap->stack_ns;
		}
		start = id_map_get(&builtins->copy_by_page, page);
		if (!start)
			id_map_set(&builtins->copy_by_page, page, start = find_copy(builtins, heap, page));
	}
	*offset = (uint32_t)(address - start);
	return start > NO_COPY && address - start < builtins->code.size;
}

const struct v8_builtin *v8_builtin_at(const struct v8_builtins *builtins, uint32_t offset)
{
	size_t low = 0, high = builtins->list.count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (builtins->list.items[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return &builtins->list.items[low];
}
