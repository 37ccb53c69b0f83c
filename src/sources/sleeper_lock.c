// Finds which thread a sleeper in futex() is waiting for. The layouts are glibc's, which its ABI fixes.
#include "sources/sleeper_lock.h"

#include <linux/futex.h>

#include "os/procfs.h"

enum {
	MUTEX_CONTENDED = 2,
	MUTEX_KIND_BITS = 0x3f3,
	MUTEX_KIND_ROBUST = 0x10,
	RWLOCK_WRITE_HELD = 3, // In `readers`: the write phase, and locked.
};

struct mutex {
	uint32_t word, recursions;
	int32_t owner;
	uint32_t users, kind; // The other way round in 32-bit code.
};

struct rwlock {
	uint32_t readers, writers, phase_word, writer_word, padding[2];
	int32_t writer;
};

static bool read_target(const struct syscall_call *call, uint64_t address, void *object, size_t size)
{
	return procfs_read_memory(call->tid, address, object, size) == size;
}

static int32_t mutex_owner(const struct syscall_call *call)
{
	uint32_t awaited = call->arguments[2];
	struct mutex mutex;

	if (!read_target(call, call->arguments[0], &mutex, sizeof(mutex)))
		return 0;

	uint32_t kind = call->is_32_bit ? mutex.users : mutex.kind;
	uint32_t users = call->is_32_bit ? mutex.kind : mutex.users;

	if (!users || kind & ~MUTEX_KIND_BITS || mutex.word != awaited)
		return 0;
	if (kind & MUTEX_KIND_ROBUST)
		return (int32_t)(mutex.word & FUTEX_TID_MASK) == mutex.owner ? mutex.owner : 0;
	return awaited == MUTEX_CONTENDED ? mutex.owner : 0;
}

// The kernel itself defines the word of a priority-inheriting lock.
static int32_t inheriting_owner(const struct syscall_call *call)
{
	uint32_t word;

	return read_target(call, call->arguments[0], &word, sizeof(word)) ? (int32_t)(word & FUTEX_TID_MASK)
									  : 0;
}

// Writers wait on one word of the lock and readers on another.
static void find_writer(const struct syscall_call *call, struct hold *hold)
{
	static const size_t offsets[] = {offsetof(struct rwlock, phase_word),
					 offsetof(struct rwlock, writer_word)};
	struct rwlock lock;

	for (size_t i = 0; i < 2 && !call->is_32_bit; i++) {
		uint64_t address = call->arguments[0] - offsets[i];

		if (address % sizeof(uint64_t) || !read_target(call, address, &lock, sizeof(lock)) ||
		    (lock.readers & RWLOCK_WRITE_HELD) != RWLOCK_WRITE_HELD)
			continue;
		hold->address = address;
		hold->inner_tid = lock.writer;
	}
}

struct hold sleeper_find_hold(const struct syscall_call *call, enum hold_kind expected)
{
	struct hold hold = {.kind = expected == HOLD_NONE ? HOLD_MUTEX : expected,
			    .address = call->arguments[0],
			    .timed = call->arguments[3] != 0};
	uint32_t operation = call->arguments[1] & FUTEX_CMD_MASK;

	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
		hold.inner_tid = inheriting_owner(call);
	else if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
		hold.inner_tid = 0;
	else if (expected == HOLD_JOIN)
		hold.inner_tid =
			(int32_t)call->arguments[2]; // The kernel clears this word as the thread exits.
	else if (expected == HOLD_WRITE_LOCK)
		find_writer(call, &hold);
	else
		hold.inner_tid = mutex_owner(call);
	return hold.inner_tid > 0 ? hold : (struct hold){0};
}
