// Finds which thread a sleeper in futex() is waiting for, from the C library's structures in its memory.
#pragma once

#include "sources/syscall.h"

enum ownership_kind {
	OWNER_NONE,
	OWNER_OF_MUTEX,
	OWNER_OF_WRITE_LOCK, // A read-write lock that is held for writing.
	OWNER_OF_JOIN,       // It waits for the thread to exit.
	OWNER_OF_MONITOR,    // A runtime's own lock, which its JIT reader tells of.
};

struct lock_owner {
	enum ownership_kind kind;
	uint64_t address;  // Of the lock, which need not start with its futex word.
	int32_t inner_tid; // As the process's own PID namespace sees it.
	bool timed;        // The wait ends by itself.
};

// A mutex and a join are recognised from memory alone, as their layouts leave little room for chance. A
// read-write lock's does not, so `is_in_rwlock` says whether the thread's stack shows it to wait for one.
struct lock_owner lock_owner_find(const struct syscall_invocation *call, bool is_in_rwlock);
