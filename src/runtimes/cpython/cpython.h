// What the files of CPython's folder share.
#pragma once

#include "runtimes/tasks.h"

struct cpython_build {
	uint32_t minor;
	bool is_free_threaded;
};

// Indexes of `interpreter.offsets`. scripts/cpython-offsets says what each one is.
enum cpython_offset {
	PY_RUNTIME_INTERPRETERS,
	PY_INTERPRETER_SIZE,
	PY_INTERPRETER_NEXT,
	PY_INTERPRETER_THREADS,
	PY_INTERPRETER_GC,
	PY_INTERPRETER_STOPPER,
	PY_GC_COLLECTING,
	PY_INTERPRETER_TO_GIL,
	PY_GIL_START,
	PY_GIL_HOLDER,
	PY_THREAD_NEXT,
	PY_THREAD_INTERPRETER,
	PY_THREAD_HANDLE,
	PY_THREAD_FRAME,
	PY_CFRAME_FRAME,
	PY_CFRAME_PREVIOUS,
	PY_FRAME_PREVIOUS,
	PY_FRAME_CODE,
	PY_FRAME_INSTRUCTION,
	PY_FRAME_OWNER,
	PY_FRAME_COPY,
	PY_FRAME_LOCALS,
	PY_FRAME_STACK_TOP,
	PY_CODE_NAME,
	PY_CODE_FILE,
	PY_CODE_LINES,
	PY_CODE_FIRST_LINE,
	PY_CODE_INSTRUCTIONS,
	PY_CODE_COPIES,
	PY_GENERATOR_FRAME,
	PY_GENERATOR_STATE,
	PY_STATE_YIELDED,
	PY_STATE_AWAITING,
	PY_MANAGED_DICT_BEFORE,
	PY_TYPE_NAME,
	PY_OBJECT_TYPE,
	PY_TYPE_BASIC_SIZE,
	PY_TYPE_DICT,
	PY_TYPE_FLAGS,
	PY_TYPE_SHARED_KEYS,
	PY_DICT_KEYS,
	PY_DICT_VALUES,
	PY_KEYS_INDEX_SIZE,
	PY_KEYS_KIND,
	PY_KEYS_COUNT,
	PY_KEYS_INDEX,
	PY_VALUES_ITEMS,
	PY_STRING_LENGTH,
	PY_STRING_KIND_BIT,
	PY_STRING_ASCII_DATA,
	PY_STRING_WIDE_DATA,
	PY_BYTES_LENGTH,
	PY_BYTES_DATA,
	CPYTHON_OFFSET_COUNT,
};

_Static_assert((int)CPYTHON_OFFSET_COUNT <= (int)INTERPRETER_OFFSETS, "an interpreter has room for them");

// The parts of a code object. The layout's `dialect` is the minor version.
enum { PART_NAME, PART_FILE, PART_LINES };

// The forms of a string.
enum { STRING_ASCII, STRING_LATIN_1, STRING_UCS_2, STRING_UCS_4 };

// Fills in what follows from `interpreter->offsets`. `runtime` is _PyRuntime, and `code_size` is the
// tp_basicsize of code objects.
void cpython_describe(struct interpreter *interpreter, struct cpython_build build, struct elf_range runtime,
		      uint64_t code_size);

// Writes a string's characters as UTF-8, as far as they fit.
void cpython_decode_string(struct cursor in, uint32_t form, char text[INTERPRETER_TEXT_BYTES]);

bool cpython_name_code(const struct code_parts *code, struct code_names *names);
uint32_t cpython_find_line(const struct code_parts *code, uint64_t instruction);
const char *cpython_shorten_path(const char *path, int root_fd);
bool cpython_read_thread_name(const struct interpreter *interpreter, const struct named_thread *thread,
			      char name[INTERPRETER_TEXT_BYTES]);
uint64_t cpython_list_tasks(const struct task_search *search);
