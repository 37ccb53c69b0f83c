// System calls: their names, what they wait for, and their arguments as text.
#pragma once

#include "model/event.h"
#include "model/options.h"
#include "os/procfs_parse.h"
#include "sources/targets/evidence.h"

enum {
	SYSCALL_NUMBER_LIMIT = 1024, // Every real call's number is below this.
	SYSCALL_STRINGS = 2,
	SYSCALL_STRING_BYTES = 256, // With the NUL. A string that fills this is shown as cut.
	SYSCALL_TEXT_BYTES = 1024,
};

// Lasts as long as the program. "syscall_N" for an unknown number, and NULL for a negative one.
const char *syscall_name(int64_t number, enum architecture architecture);
// -1 where there is no such call.
int syscall_number(const char *name, enum architecture architecture);
// Whether the user asked for calls of this name, which may be NULL.
bool syscall_is_wanted(const struct record_options *options, const char *name);

bool syscall_is_exec(int64_t number, enum architecture architecture);

// Which arguments are worth copying while the call is in progress: an index, or -1.
struct syscall_shape {
	int8_t strings[SYSCALL_STRINGS];
	int8_t descriptor; // The first one. It may hold AT_FDCWD.
};

struct syscall_shape syscall_shape(int64_t number, enum architecture architecture);

enum call_wait syscall_waits_for(int64_t number, enum architecture architecture);

struct syscall_invocation {
	int32_t pid, tid;
	int64_t number;
	enum architecture architecture;
	uint64_t arguments[SYSCALL_ARGUMENTS];

	// The thread is in the call now, so its memory and descriptors can be read for the arguments'
	// meaning.
	bool in_progress;
	// Otherwise only these say what they meant. Each follows syscall_shape(), and is 0 or NULL if not
	// taken.
	const char *strings[SYSCALL_STRINGS];
	uint64_t descriptor_inode;   // The descriptor's path is shown only if it still leads to this inode.
	const char *descriptor_name; // The file's own name, shown if it does not.
};

// The name and the futex word; for a call in progress, also the kind of wait that its descriptor implies.
struct wait_cause syscall_wait_cause(const struct syscall_invocation *call);

// As `3</tmp/t.db>, 0x7ffc1000, 4096`. Bytes from the target are not escaped for a terminal.
void syscall_describe(const struct syscall_invocation *call, char text[SYSCALL_TEXT_BYTES]);
