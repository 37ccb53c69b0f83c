// CPython: recognises a build, and says where its threads, frames and code objects are.
#include "runtimes/cpython/cpython.h"

#include "base/number.h"
#include "runtimes/cpython/offsets.h"
#include "runtimes/registry.h"

#define DEBUG_OFFSETS_COOKIE "xdebugpy"

enum {
	WORD = 8,
	RELEASE_CANDIDATE = 0xc, // Alphas and betas change their structures from one to the next.
	FIRST_DESCRIBED_MINOR = 13,
	FIRST_MINOR_WITH_TASKS = 14,
	OWNED_BY_C = 3, // `owner` is this or more for the dummy frame that the loop keeps on its stack.
	STACK_REFERENCE_TAGS = 3,
	TEXT_BYTES_MOST = 1024,
};

struct search {
	struct binary *binary;
	// A program that embeds the interpreter need not export it. This section has been there since 3.10.
	bool may_be_hidden;
};

static bool find_symbol(struct search search, const char *name, struct elf_range *found)
{
	return interpreter_find_symbol(search.binary, name, search.may_be_hidden, found);
}

static uint64_t word_at(struct binary *binary, uint64_t address)
{
	struct section data = binary_bytes_at_address(binary, address);
	struct cursor in = cursor_over(data.bytes, data.size);

	return cursor_u64(&in);
}

// As PY_VERSION_HEX, or 0 for a version before 3.9. Py_Version came in 3.11, so those before are told by
// functions that they were the first to have.
static uint32_t read_version(struct search search)
{
	struct elf_range symbol;

	if (find_symbol(search, "Py_Version", &symbol))
		return (uint32_t)word_at(search.binary, symbol.start);
	if (find_symbol(search, "Py_NewRef", &symbol))
		return 0x030a00f0;
	return find_symbol(search, "PyFrame_GetBack", &symbol) ? 0x030900f0 : 0;
}

// _Py_DebugOffsets begins with its cookie, the version, and whether the build is free-threaded.
static bool read_offsets(struct binary *binary, uint64_t runtime, struct cpython_build *build,
			 uint32_t *offsets)
{
	if (build->minor >= FIRST_DESCRIBED_MINOR) {
		uint64_t cookie = word_at(binary, runtime);

		if (memcmp(&cookie, DEBUG_OFFSETS_COOKIE, sizeof(cookie)) != 0)
			return false;
		build->is_free_threaded = word_at(binary, runtime + 2 * WORD);
	}
	for (size_t column = 0; column < CPYTHON_BUILD_COUNT; column++) {
		if (cpython_builds[column].minor != build->minor ||
		    cpython_builds[column].is_free_threaded != build->is_free_threaded)
			continue;
		for (size_t i = 0; i < CPYTHON_OFFSET_COUNT; i++) {
			uint32_t position = cpython_described_at[i][column];

			offsets[i] = position ? (uint32_t)word_at(binary, runtime + position)
					      : cpython_offsets[i][column];
		}
		// The binary does not state this one, so it holds only if the structure has not changed.
		if (offsets[PY_INTERPRETER_SIZE] != cpython_offsets[PY_INTERPRETER_SIZE][column])
			offsets[PY_INTERPRETER_STOPPER] = 0;
		return true;
	}
	return false;
}

static struct frame_layout describe_frames(const uint32_t *at, uint32_t minor)
{
	struct frame_layout frame = {
		.innermost = PATH_OF(at[PY_THREAD_FRAME]),
		.bytes = minor < 11 ? at[PY_FRAME_INSTRUCTION] + WORD : at[PY_FRAME_LOCALS],
		.caller = FIELD_AT(at[PY_FRAME_PREVIOUS], WORD),
		.code = FIELD_AT(at[PY_FRAME_CODE], WORD),
		.code_tag_mask = STACK_REFERENCE_TAGS,
		.instruction = FIELD_AT(at[PY_FRAME_INSTRUCTION], minor < 11 ? 4 : WORD),
		.copy_index = FIELD_AT(at[PY_FRAME_COPY], at[PY_FRAME_COPY] ? 4 : 0),
	};

	if (minor >= 11)
		frame.position = frame.instruction;
	if (minor == 11 || minor == 12)
		frame.innermost = PATH_OF(at[PY_THREAD_FRAME], at[PY_CFRAME_FRAME]);
	if (minor < 11) {
		// Each frame has a native call of the loop to itself.
		frame.entry_kind = ENTRY_BY_COUNT;
		frame.is_entry = (struct field_test){FIELD_AT(0, 1), 0, UINT8_MAX};
	} else if (minor == 11) {
		frame.entry_kind = ENTRY_IN_CHAIN;
		frame.chain = PATH_OF(at[PY_THREAD_FRAME]);
		frame.chain_outer = (int32_t)at[PY_CFRAME_PREVIOUS];
		frame.chain_frame = (int32_t)at[PY_CFRAME_FRAME];
	} else {
		frame.entry_kind = ENTRY_DUMMY_FRAME;
		frame.is_entry =
			(struct field_test){FIELD_AT(at[PY_FRAME_OWNER], 1), OWNED_BY_C, OWNED_BY_C + 1};
	}
	return frame;
}

static struct part_layout describe_string(const uint32_t *at, uint32_t offset_in_code)
{
	// Three bits give the bytes of a character, and these two follow them.
	enum { IS_COMPACT = 8, IS_ASCII = 16, STATE_BITS = 5 };
	static const uint32_t states[] = {[STRING_ASCII] = 1 | IS_COMPACT | IS_ASCII,
					  [STRING_LATIN_1] = 1 | IS_COMPACT,
					  [STRING_UCS_2] = 2 | IS_COMPACT,
					  [STRING_UCS_4] = 4 | IS_COMPACT};
	struct part_layout part = {.object = FIELD_AT(offset_in_code, WORD),
				   .header_bytes = at[PY_STRING_ASCII_DATA],
				   .most_bytes = TEXT_BYTES_MOST};

	for (size_t form = 0; form < LAYOUT_FORMS; form++)
		part.forms[form] = (struct part_form){
			.applies = {{at[PY_STRING_KIND_BIT], STATE_BITS}, states[form], states[form]},
			.length = FIELD_AT(at[PY_STRING_LENGTH], WORD),
			.unit_bytes = states[form] % IS_COMPACT,
			.data = at[form == STRING_ASCII ? PY_STRING_ASCII_DATA : PY_STRING_WIDE_DATA],
		};
	return part;
}

static struct code_layout describe_code(const uint32_t *at, uint64_t basic_size)
{
	struct bit_field length = FIELD_AT(at[PY_BYTES_LENGTH], WORD);
	struct part_layout lines = {
		.object = FIELD_AT(at[PY_CODE_LINES], WORD),
		.header_bytes = at[PY_BYTES_DATA],
		.most_bytes = WALKED_CODE_BYTES - 2 * TEXT_BYTES_MOST,
		.forms = {{{length, 0, UINT32_MAX}, length, .unit_bytes = 1, .data = at[PY_BYTES_DATA]}},
	};

	return (struct code_layout){
		.bytes = at[PY_CODE_INSTRUCTIONS] ?: at[PY_CODE_LINES] + WORD,
		// Not the type's address, which a program that embeds the interpreter may have moved.
		.type = FIELD_AT(at[PY_OBJECT_TYPE], WORD),
		.type_word_offset = (int32_t)at[PY_TYPE_BASIC_SIZE],
		.type_word = basic_size,
		.first_line = FIELD_AT(at[PY_CODE_FIRST_LINE], 4),
		.instructions = at[PY_CODE_INSTRUCTIONS],
		.copies = FIELD_AT(at[PY_CODE_COPIES], at[PY_CODE_COPIES] ? WORD : 0),
		.parts = {[PART_NAME] = describe_string(at, at[PY_CODE_NAME]),
			  [PART_FILE] = describe_string(at, at[PY_CODE_FILE]),
			  [PART_LINES] = lines},
	};
}

static void describe_threads(struct interpreter_layout *layout, const uint32_t *at, bool is_free_threaded)
{
	layout->groups = (struct list_layout){PATH_OF(at[PY_RUNTIME_INTERPRETERS]),
					      (int32_t)at[PY_INTERPRETER_NEXT], 0};
	layout->threads =
		(struct list_layout){PATH_OF(at[PY_INTERPRETER_THREADS]), (int32_t)at[PY_THREAD_NEXT], 0};
	layout->thread_handle = PATH_OF(at[PY_THREAD_HANDLE]);
	layout->collecting = (struct flag_path){
		PATH_OF(at[PY_THREAD_INTERPRETER], at[PY_INTERPRETER_GC] + at[PY_GC_COLLECTING]), UINT32_MAX};
	// Without a GIL, the collector is the thread that has stopped the others.
	if (!is_free_threaded)
		layout->lock_holder = PATH_OF(at[PY_THREAD_INTERPRETER], at[PY_INTERPRETER_TO_GIL],
					      at[PY_GIL_HOLDER] - at[PY_GIL_START]);
	else if (at[PY_INTERPRETER_STOPPER])
		layout->lock_holder = PATH_OF(at[PY_THREAD_INTERPRETER], at[PY_INTERPRETER_STOPPER]);
}

void cpython_describe(struct interpreter *interpreter, struct cpython_build build, struct elf_range runtime,
		      uint64_t code_size)
{
	const uint32_t *at = interpreter->offsets;

	interpreter->layout = (struct interpreter_layout){
		.root = runtime.start,
		.dialect = build.minor,
		.frame = describe_frames(at, build.minor),
		.codes = {describe_code(at, code_size)},
	};
	describe_threads(&interpreter->layout, at, build.is_free_threaded);
	// The GIL's mutexes and condition variables are the only futexes in _PyRuntime. Its other locks are
	// on the heap, or park their waiters elsewhere.
	interpreter->lock = runtime;
	interpreter->has_tasks = build.minor >= FIRST_MINOR_WITH_TASKS;
}

static bool recognise(struct binary *binary, struct interpreter *interpreter)
{
	struct search search = {binary, binary_section(binary, ".PyRuntime").bytes};
	struct elf_range code_type, runtime = {0};
	uint32_t *at = interpreter->offsets;

	if (!find_symbol(search, "PyCode_Type", &code_type) ||
	    !(find_symbol(search, "_PyEval_EvalFrameDefault", &interpreter->loop) ||
	      find_symbol(search, "PyEval_EvalFrameEx", &interpreter->loop)))
		return false;

	uint32_t version = read_version(search);
	struct cpython_build build = {.minor = version >> 16 & UINT8_MAX};
	bool is_released = (version >> 4 & 0xf) >= RELEASE_CANDIDATE;

	interpreter->is_readable = version >> 24 == 3 && is_released &&
				   find_symbol(search, "_PyRuntime", &runtime) &&
				   read_offsets(binary, runtime.start, &build, at);
	if (version)
		snprintf(interpreter->title, sizeof(interpreter->title), "Python %u.%u%s%s", version >> 24,
			 build.minor, build.is_free_threaded ? "t" : "",
			 is_released ? "" : " before its release");
	else
		snprintf(interpreter->title, sizeof(interpreter->title), "Python before 3.9");
	if (!interpreter->is_readable)
		return true;
	cpython_describe(interpreter, build, runtime,
			 word_at(binary, code_type.start + at[PY_TYPE_BASIC_SIZE]));
	return true;
}

static const struct family_names families[] = {
	{FAMILY_GIL, .user = "take_gil drop_gil"},
	// Its locks and queues wait on semaphores.
	{FAMILY_GIL_OWNER, .binaries = "python python2* python3* libpython*"},
	{FAMILY_LIBRARY_NEED, .user = "Future.result Queue.put Barrier.wait"},
	{FAMILY_JOIN, .user = "Thread.join Thread._wait_for_tstate_lock"},
	// The interpreter, extensions and the standard library.
	{FAMILY_SYSTEM, .binaries = "python python2* python3* libpython* *.cpython-*",
	 .sources = "*/lib/python3.* */lib64/python3.* <frozen", .not_sources = "*-packages/*"},
	// Clients of servers and databases. A wait in one is told by the code that called it.
	{FAMILY_SYSTEM,
	 .sources = "*-packages/urllib3/* *-packages/requests/* *-packages/httpx/* *-packages/httpcore/* "
		    "*-packages/redis/* *-packages/psycopg* *-packages/pymysql/* *-packages/sqlalchemy/* "
		    "*-packages/django/db/*"},
};

static bool has_asyncio_tasks(const struct mapping *mapping, const struct interpreter *interpreter)
{
	(void)mapping;
	return interpreter && interpreter->operations == cpython_runtime.interpreter &&
	       interpreter->has_tasks;
}

const struct runtime cpython_runtime = {
	.name = "Python",
	.frame_families = {families, COUNT_OF(families)},
	.file_prefixes = (const char *const[]){"python", "libpython", NULL},
	.tasks = &(const struct task_operations){.runs_in = has_asyncio_tasks, .list = cpython_list_tasks},
	.interpreter =
		&(const struct interpreter_operations){
			.recognise = recognise,
			.name_code = cpython_name_code,
			.find_line = cpython_find_line,
			.shorten_path = cpython_shorten_path,
			.read_thread_name = cpython_read_thread_name,
			.lock_name = "the GIL",
		},
};
