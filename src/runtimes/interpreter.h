// Interpreters: runtimes whose frames are on their heap, and are read by runtimes/interpreter_walk.h.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "binary/machine.h"
#include "model/interpreted_stack.h"
#include "runtimes/interpreter_layout.h"

enum { INTERPRETER_TEXT_BYTES = 4096, INTERPRETER_OFFSETS = 64 };

struct elf_range {
	uint64_t start, end;
};

static inline bool elf_range_holds(struct elf_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

// One build of an interpreter. It is a plain value, which may outlive its binary. Addresses are ELF
// addresses.
struct interpreter {
	const struct interpreter_operations *operations;
	char title[48];   // As "Python 3.11".
	bool is_readable; // False for a version that dwell does not know. It then has no layout.
	bool has_tasks;
	bool has_jit; // Its JIT's code keeps the frames on the heap up to date, and so needs no names of its
		      // own.
	struct interpreter_layout layout;
	struct elf_range loop;                 // The native function that runs its frames.
	struct elf_range lock;                 // A futex in here is its global lock.
	struct elf_range collector;            // A native function that collects garbage, if no flag says so.
	uint32_t offsets[INTERPRETER_OFFSETS]; // For the runtime's own use.
};

// An interpreter in a process.
struct loaded_interpreter {
	const struct interpreter *interpreter; // NULL for none.
	struct binary *binary;
	uint64_t bias; // From an ELF address to a runtime address.
};

// Another process's memory.
struct remote_memory {
	// Returns how many bytes could be read.
	size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
	void *context;
};

// A struct walked_code, taken apart.
struct code_parts {
	uint64_t dialect;
	bool is_builtin; // It needs only a name, and has no lines.
	uint32_t first_line;
	struct cursor parts[LAYOUT_PARTS];
	uint32_t forms[LAYOUT_PARTS];
};

struct code_names {
	char function[INTERPRETER_TEXT_BYTES], file[INTERPRETER_TEXT_BYTES];
};

struct named_thread {
	const struct interpreted_stack *stack;
	int32_t inner_tid; // As its own PID namespace sees it.
	struct remote_memory memory;
};

// What each interpreter does its own way. The first three are needed, and the rest may be NULL.
struct interpreter_operations {
	// Fills in all but `operations`. False unless the binary holds this interpreter's loop.
	bool (*recognise)(struct binary *binary, struct interpreter *interpreter);
	// False for code that the interpreter hides from its own backtraces.
	bool (*name_code)(const struct code_parts *code, struct code_names *names);
	// `instruction` is as code_layout says. 0 where there is no line.
	uint32_t (*find_line)(const struct code_parts *code, uint64_t instruction);

	// The end of `path` that its author would call the file by. `root_fd` is that of its process.
	const char *(*shorten_path)(const char *path, int root_fd);
	// The name that the program has given the thread with this stack. False if it has none.
	bool (*read_thread_name)(const struct interpreter *interpreter, const struct named_thread *thread,
				 char name[INTERPRETER_TEXT_BYTES]);
	// For an interpreter that makes its sleeps and locks out of whichever call is at hand: the kind of
	// wait that the stack's innermost functions stand for, or WAIT_OTHER.
	enum wait_kind (*name_wait)(const struct interpreted_stack *stack, const char *syscall);
	const char *lock_name; // As "the GIL".
};

// Whether the file is worth a look: any program, but a library only if it is named as an interpreter's is.
bool interpreter_may_be_in(const char *path);
// Whether a command, as execvp() would find it, is named as an interpreter is or is a script for one.
bool interpreter_may_run(const char *command);

// The interpreter whose loop lies in this mapping. It lasts as long as the binary.
struct loaded_interpreter interpreter_in_mapping(const struct mapping *mapping);
// The first one in the address space.
struct loaded_interpreter interpreter_in_space(struct address_space space);

// For `shorten_path`: the path from the nearest folder above it that holds `marker`, or else the file's name.
const char *interpreter_path_in_project(const char *path, int root_fd, const char *marker);
// For `name_code`: a part's bytes up to the first NUL, as far as they fit.
void interpreter_copy_text(struct cursor part, char text[INTERPRETER_TEXT_BYTES]);

// For `recognise`: the extent of a symbol that the binary defines and exports. With `may_be_hidden` its full
// table of symbols is searched too.
bool interpreter_find_symbol(struct binary *binary, const char *name, bool may_be_hidden,
			     struct elf_range *found);
