// Finds which thread a sleeper in futex() is waiting for, from the C library's structures in its memory.
#pragma once

#include "sources/syscall.h"

enum hold_kind {
	HOLD_NONE,
	HOLD_MUTEX,
	HOLD_WRITE_LOCK, // A read-write lock that is held for writing.
	HOLD_JOIN,       // It waits for the thread to exit.
};

struct hold {
	enum hold_kind kind;
	uint64_t address;  // Of the lock, which need not start with its futex word.
	int32_t inner_tid; // As the process's own PID namespace sees it.
	bool timed;        // The wait ends by itself.
};

// Memory can only look like a lock, so `expected` says what the thread's stack shows it to wait for. With
// HOLD_NONE only a mutex is recognised, as its layout leaves little room for chance.
struct hold sleeper_find_hold(const struct syscall_call *call, enum hold_kind expected);
