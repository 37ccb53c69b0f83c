// Ruby (CRuby): recognises a build, and says where its threads, frames and instruction sequences are.
#include "runtimes/ruby/ruby.h"

#include "base/number.h"
#include "binary/function_size.h"
#include "runtimes/registry.h"
#include "runtimes/ruby/offsets.h"

// What is the same in every version from 3.1 to 4.0.
enum {
	WORD = 8,
	TEXT_BYTES_MOST = 1024,
	LINE_INDEX_BYTES_MOST = 2048, // Enough for the 2,389 entries of lines that then fit.

	// An object's first word has its type, and for the interpreter's own objects which of those it is.
	TYPE_BITS = 5,
	TYPE_ARRAY = 7,
	INTERNAL_TYPE_BIT = 12,
	INTERNAL_METHOD_ENTRY = 6,
	INTERNAL_SEQUENCE = 7,
	STRING_IS_APART_BIT = 13, // Its bytes are not in the object.
	OBJECT_HEADER = 16,
	ARRAY_ITEMS = 32,

	CONTEXT_STACK = 0,
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,
	CONTEXT_INTERRUPTS = 32,
	INTERRUPTED_BY_THREAD_OR_SIGNAL = 0x0a,

	FRAME_INSTRUCTION = 0,
	FRAME_SEQUENCE = 16,
	FRAME_ENVIRONMENT = 32, // It points to the frame's flags. Two words before them is its method entry.
	FLAG_IS_ENTRY_BIT = 5,
	FLAGS_KIND_BIT = 16,
	KIND_C_METHOD = 0x5555,
	KIND_C_BLOCK = 0x6666,
	KIND_DUMMY = 0x7999,

	SEQUENCE_BODY = 16,
	BODY_SIZE = 4,
	BODY_INSTRUCTIONS = 8,
	METHOD_ENTRY_NAME = 24,
	SYMBOLS_BY_NUMBER = 16,
};

static struct field_test bits_equal(uint32_t position, uint32_t width, uint32_t value)
{
	return (struct field_test){{position, width}, value, value};
}

static struct frame_layout describe_frames(const uint32_t *at)
{
	const uint32_t flags_bit = EXTRA_WORD(2) * 8, kind_bit = flags_bit + FLAGS_KIND_BIT, kind_width = 15;
	int32_t context = (int32_t)at[RUBY_THREAD_CONTEXT];

	return (struct frame_layout){
		.innermost = PATH_OF(context, CONTEXT_FRAME),
		.bytes = FRAME_ENVIRONMENT + WORD,
		.array_stride = at[RUBY_FRAME_BYTES],
		.array_start = PATH_OF(context, CONTEXT_STACK),
		.array_words = PATH_OF(context, CONTEXT_STACK_WORDS),
		.extra = FIELD_AT(FRAME_ENVIRONMENT, WORD),
		.extra_offset = -2 * WORD,
		.is_hidden = {bits_equal(kind_bit, kind_width, KIND_C_BLOCK),
			      bits_equal(kind_bit, kind_width, KIND_DUMMY)},
		.is_builtin = bits_equal(kind_bit, kind_width, KIND_C_METHOD),
		.builtin_code = FIELD_AT(EXTRA_WORD(0), WORD),
		.position = FIELD_AT(FRAME_INSTRUCTION, WORD),
		.code = FIELD_AT(FRAME_SEQUENCE, WORD),
		.instruction = FIELD_AT(FRAME_INSTRUCTION, WORD),
		.entry_kind = ENTRY_BY_COUNT,
		.is_entry = bits_equal(flags_bit + FLAG_IS_ENTRY_BIT, 1, 1),
	};
}

static struct part_layout describe_string(uint32_t version, enum part_source source, uint32_t offset_in_code)
{
	struct part_form apart = {bits_equal(STRING_IS_APART_BIT, 1, 1), FIELD_AT(OBJECT_HEADER, WORD),
				  .unit_bytes = 1, .data_pointer = FIELD_AT(OBJECT_HEADER + WORD, WORD)};
	struct part_form embedded = {bits_equal(STRING_IS_APART_BIT, 1, 0), apart.length, .unit_bytes = 1,
				     .data = OBJECT_HEADER + WORD};

	// 3.1 keeps a short string's length among its flags.
	if (version == 301) {
		embedded.length = (struct bit_field){STRING_IS_APART_BIT + 1, 5};
		embedded.data = OBJECT_HEADER;
	}
	return (struct part_layout){.source = source,
				    .object = FIELD_AT(offset_in_code, WORD),
				    .header_bytes = OBJECT_HEADER + 2 * WORD,
				    .most_bytes = TEXT_BYTES_MOST,
				    .forms = {apart, embedded}};
}

static struct part_layout describe_line_index(const uint32_t *at)
{
	struct bit_field size = FIELD_AT(BODY_SIZE, 4), table = FIELD_AT(at[RUBY_BODY_LINE_INDEX], WORD);

	return (struct part_layout){
		.source = PART_IN_CODE,
		.most_bytes = LINE_INDEX_BYTES_MOST,
		.forms = {{{size, 0, RUBY_INDEX_FIRST_POSITIONS},
			   size,
			   .unit_bytes = WORD,
			   .unit_items = RUBY_INDEX_WORD_POSITIONS,
			   .data_pointer = table},
			  {{size, RUBY_INDEX_FIRST_POSITIONS, UINT32_MAX},
			   size,
			   .unit_bytes = RUBY_INDEX_BLOCK_BYTES,
			   .unit_items = RUBY_INDEX_BLOCK_POSITIONS,
			   .fixed_bytes = RUBY_INDEX_FIRST_BYTES,
			   .fixed_items = RUBY_INDEX_FIRST_POSITIONS,
			   .data_pointer = table}},
	};
}

static struct code_layout describe_sequences(const uint32_t *at, uint32_t version)
{
	struct bit_field line_count = FIELD_AT(at[RUBY_BODY_LINE_COUNT], 4);
	struct part_layout file = describe_string(version, PART_BY_POINTER, at[RUBY_BODY_LABEL] - 2 * WORD);
	struct part_layout lines = {
		.source = PART_IN_CODE,
		.most_bytes = WALKED_CODE_BYTES - 2 * TEXT_BYTES_MOST - LINE_INDEX_BYTES_MOST,
		.forms = {{{line_count, 0, UINT32_MAX},
			   line_count,
			   .unit_bytes = RUBY_LINE_ENTRY_BYTES,
			   .data_pointer = FIELD_AT(at[RUBY_BODY_LINES], WORD)}},
	};

	// Where a file's real path is not the one that it was loaded by, an array holds both.
	file.is_wrapper = bits_equal(0, TYPE_BITS, TYPE_ARRAY);
	file.wrapped = FIELD_AT(OBJECT_HEADER, WORD);
	return (struct code_layout){
		.applies = bits_equal(INTERNAL_TYPE_BIT, 4, INTERNAL_SEQUENCE),
		.body = PATH_OF(SEQUENCE_BODY),
		.bytes = at[RUBY_BODY_LINE_INDEX] + WORD,
		.instructions_pointer = FIELD_AT(BODY_INSTRUCTIONS, WORD),
		.parts = {[RUBY_PART_NAME] = describe_string(version, PART_BY_POINTER, at[RUBY_BODY_LABEL]),
			  [RUBY_PART_FILE] = file,
			  [RUBY_PART_LINES] = lines,
			  [RUBY_PART_LINE_INDEX] = describe_line_index(at)},
	};
}

// A C method's name is an ID, which indexes the table of symbols. Each item is a string and a symbol.
static struct name_table describe_symbols(uint64_t root)
{
	// Operators' IDs, all below 200, are their own indexes. The rest have four more bits, so begin above
	// 2,000.
	return (struct name_table){.root = root,
				   .chunks = PATH_OF(SYMBOLS_BY_NUMBER, ARRAY_ITEMS),
				   .items = PATH_OF(ARRAY_ITEMS),
				   .chunk_bits = 9,
				   .item_bytes = 2 * WORD,
				   .least_tagged = 1024,
				   .tag_bits = 4};
}

static struct pointer_path path_in_native_thread(const uint32_t *at, enum ruby_offset member)
{
	return at[RUBY_THREAD_NATIVE] ? PATH_OF(at[RUBY_THREAD_NATIVE], at[member]) : PATH_OF(at[member]);
}

static void describe_threads(struct interpreter_layout *layout, const uint32_t *at, struct accessor during_gc)
{
	int32_t link = (int32_t)at[RUBY_RACTOR_LINK];

	layout->groups = (struct list_layout){PATH_OF(0, at[RUBY_VM_RACTORS]), link, link};
	layout->threads = (struct list_layout){PATH_OF(at[RUBY_RACTOR_THREADS]), 0, 0};
	layout->thread_handle = path_in_native_thread(at, RUBY_NATIVE_HANDLE);
	layout->lock_holder = PATH_OF(at[RUBY_THREAD_RACTOR], at[RUBY_RACTOR_RUNNING]);
	layout->collecting = (struct flag_path){
		PATH_OF(at[RUBY_THREAD_RACTOR] + WORD, during_gc.offsets[0], during_gc.offsets[1]),
		during_gc.flag_mask};
	// A thread also sleeps on its condition variable, and then names a function that can wake it.
	layout->lock_condition = path_in_native_thread(at, RUBY_NATIVE_CONDITION);
	layout->waits_for_other[0] = (struct flag_path){PATH_OF(at[RUBY_THREAD_UNBLOCK]), UINT32_MAX};
	// From 3.3, waking it clears that function, and the same wait goes on until the lock is free.
	if (layout->dialect >= 303)
		layout->waits_for_other[1] =
			(struct flag_path){PATH_OF(at[RUBY_THREAD_CONTEXT], CONTEXT_INTERRUPTS),
					   INTERRUPTED_BY_THREAD_OR_SIGNAL};
}

void ruby_describe(struct interpreter *interpreter, const struct ruby_version *version,
		   struct ruby_build build)
{
	const uint32_t *at = version->offsets;
	struct code_layout c_methods = {
		.applies = bits_equal(INTERNAL_TYPE_BIT, 4, INTERNAL_METHOD_ENTRY),
		.bytes = METHOD_ENTRY_NAME + WORD,
		.parts = {describe_string(version->number, PART_BY_NUMBER, METHOD_ENTRY_NAME)},
		.may_lack_first_part = true,
	};

	memcpy(interpreter->offsets, at, sizeof(version->offsets));
	interpreter->layout = (struct interpreter_layout){
		.root = build.vm,
		.dialect = version->number,
		.frame = describe_frames(at),
		.codes = {[CODE_INTERPRETED] = describe_sequences(at, version->number),
			  [CODE_BUILTIN] = c_methods},
		.names = describe_symbols(build.symbols),
	};
	describe_threads(&interpreter->layout, at, build.during_gc);
	// The lock has no futex of its own, so this variable stands for it.
	interpreter->lock = (struct elf_range){build.vm, build.vm + WORD};
	interpreter->is_readable = interpreter->has_jit = true;
}

// From 3.3 neither the loop nor the two variables are exported, but small exported functions lead to them.
static struct elf_range find_loop(struct binary *binary)
{
	struct elf_range loop;

	if (interpreter_find_symbol(binary, "rb_vm_exec", true, &loop))
		return loop;
	loop.start = accessor_tail_call(binary, "rb_iseq_eval");
	if (!loop.start || loop.start != accessor_tail_call(binary, "rb_iseq_eval_main"))
		return (struct elf_range){0};
	return (struct elf_range){loop.start, loop.start + binary_function_size(binary, loop.start)};
}

static uint64_t find_variable(struct binary *binary, const char *name, const char *accessor)
{
	struct elf_range found;

	return interpreter_find_symbol(binary, name, true, &found) ? found.start
								   : accessor_decode(binary, accessor).global;
}

static struct cursor read_variable(struct binary *binary, const char *name)
{
	struct elf_range found;
	struct section data = interpreter_find_symbol(binary, name, false, &found)
				      ? binary_bytes_at_address(binary, found.start)
				      : (struct section){0};

	return cursor_over(data.bytes, data.size);
}

static bool recognise(struct binary *binary, struct interpreter *interpreter)
{
	struct elf_range any_code;

	if (!interpreter_find_symbol(binary, "rb_during_gc", false, &any_code))
		return false;

	struct cursor numbers = read_variable(binary, "ruby_api_version"),
		      patch = read_variable(binary, "ruby_patchlevel");
	uint32_t major = cursor_u32(&numbers), minor = cursor_u32(&numbers);
	bool is_released = (int32_t)cursor_u32(&patch) >= 0;
	struct ruby_build build = {find_variable(binary, "ruby_current_vm_ptr", "rb_during_gc"),
				   find_variable(binary, "ruby_global_symbols", "rb_sym_immortal_count"),
				   accessor_decode(binary, "rb_during_gc")};

	snprintf(interpreter->title, sizeof(interpreter->title), "Ruby %u.%u%s", major, minor,
		 is_released ? "" : " before its release");
	interpreter->loop = find_loop(binary);
	// With no loop to merge at, stacks have only Ruby's frames.
	if (!interpreter->loop.start)
		interpreter->loop = (struct elf_range){any_code.start, any_code.start};
	for (size_t i = 0; i < COUNT_OF(ruby_versions); i++)
		if (ruby_versions[i].number == major * 100 + minor && is_released && build.vm &&
		    build.symbols && ruby_versions[i].architecture == binary_architecture(binary))
			ruby_describe(interpreter, &ruby_versions[i], build);
	if (!interpreter->is_readable && is_released && binary_architecture(binary) == ARCHITECTURE_ARM64)
		snprintf(interpreter->title, sizeof(interpreter->title), "Ruby %u.%u for arm64", major,
			 minor);
	return true;
}

#define CORE_FILES BUILTIN_FILE " <internal:*"

static const struct family_names families[] = {
	{FAMILY_RUNTIME_LOCK, .user = "lock synchronize enter mon_enter mon_synchronize",
	 .user_within = CORE_FILES},
	{FAMILY_RUNTIME_SIGNAL, .user = "sleep pop shift deq push enq << join value receive recv take",
	 .user_within = CORE_FILES},
	{FAMILY_JOIN, .user = "join value", .user_within = CORE_FILES},
	{FAMILY_LIBRARY_NEED, .user = "push enq <<", .user_within = CORE_FILES},
	{FAMILY_HOUSEKEEPING, .user = "block", .user_within = "*/timeout.rb"},
	{FAMILY_PARKING, .binaries = "ruby ruby3* ruby4* libruby*"},
	// The interpreter, its core classes and the standard library.
	{FAMILY_SYSTEM, .binaries = "ruby ruby3* ruby4* libruby*",
	 .sources = CORE_FILES " */lib/ruby/* */share/ruby/* */share/rubygems/*", .not_sources = "*/gems/*"},
	// Clients of servers and databases, and the parts of the standard library that come as gems.
	{FAMILY_SYSTEM,
	 .sources =
		 "*/gems/activerecord-* */gems/activesupport-* */gems/pg-* */gems/mysql2-* */gems/trilogy-* "
		 "*/gems/sequel-* */gems/redis-* */gems/dalli-* */gems/faraday-* */gems/net-* "
		 "*/gems/timeout-* "
		 "*/gems/logger-* */gems/connection_pool-* */gems/concurrent-ruby-*"},
};

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.frame_families = {families, COUNT_OF(families)},
	.file_prefixes = (const char *const[]){"ruby", "libruby", NULL},
	.jit_names_advice = "run ruby with --yjit-perf",
	.interpreter =
		&(const struct interpreter_operations){
			.recognise = recognise,
			.name_code = ruby_name_code,
			.find_line = ruby_find_line,
			.shorten_path = ruby_shorten_path,
			.read_thread_name = ruby_read_thread_name,
			.name_wait = ruby_name_wait,
			.lock_name = "the GVL (Ruby's GIL)",
		},
};
