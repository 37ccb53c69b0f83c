// Finds which thread a sleeper in futex() is waiting for. The locks' layouts are fixed by glibc's ABI.
#include "sources/lock_owner.h"

#include <linux/futex.h>

#include "os/procfs.h"

enum {
	MUTEX_CONTENDED = 2,
	MUTEX_KIND_BITS = 0x3f3,
	MUTEX_KIND_ROBUST = 0x10,
	RWLOCK_WRITE_HELD = 3, // In `readers`: the write phase, and locked.
	RWLOCK_WORD_MAX = 3,   // Its futex words have two bits. musl's are -1 while it is held for writing.
};

// Offsets in the C libraries' thread descriptor, `struct pthread`. musl's begins with its own address.
struct descriptor_layout {
	size_t glibc_tid, glibc_least_size; // The size is 0 where the layout is not known.
	// A word that points into the descriptor itself, and the offset that it points to.
	size_t glibc_self, glibc_self_target;
	size_t musl_previous, musl_next, musl_tid, musl_join_word;
};

// On x86, glibc's descriptor has its address in its first and third words. On arm64, its table of
// thread-specific data points to its first block.
static const struct descriptor_layout layouts[ARCHITECTURE_UNKNOWN + 1] = {
	[ARCHITECTURE_X86_64] = {0x2d0, 0x900, 16, 0, 16, 24, 48, 56},
	[ARCHITECTURE_X86] = {0x68, 0x480, 8, 0, 8, 12, 24, 32},
	[ARCHITECTURE_ARM64] = {0xd0, 0x700, 0x310, 0x110, 8, 16, 32, 40},
	[ARCHITECTURE_ARM] = {0, 0, 0, 0, 4, 8, 16, 24},
};

enum { GLIBC_DESCRIPTOR_ALIGNMENT = 16 };

struct mutex {
	uint32_t word, recursions;
	int32_t owner;
	uint32_t users, kind; // The other way round in 32-bit code.
};

struct rwlock {
	uint32_t readers, writers, phase_word, writer_word, padding[2];
	int32_t writer;
};

static bool read_target(const struct syscall_invocation *call, uint64_t address, void *object, size_t size)
{
	return procfs_read_memory(call->tid, address, object, size) == size;
}

static int32_t mutex_owner(const struct syscall_invocation *call)
{
	uint32_t awaited = call->arguments[2];
	struct mutex mutex;

	if (!read_target(call, call->arguments[0], &mutex, sizeof(mutex)))
		return 0;

	uint32_t kind = architecture_is_32_bit(call->architecture) ? mutex.users : mutex.kind;
	uint32_t users = architecture_is_32_bit(call->architecture) ? mutex.kind : mutex.users;

	if (!users || kind & ~MUTEX_KIND_BITS || mutex.word != awaited)
		return 0;
	if (kind & MUTEX_KIND_ROBUST)
		return (int32_t)(mutex.word & FUTEX_TID_MASK) == mutex.owner ? mutex.owner : 0;
	return awaited == MUTEX_CONTENDED ? mutex.owner : 0;
}

// The kernel itself defines the word of a priority-inheriting lock.
static int32_t inheriting_owner(const struct syscall_invocation *call)
{
	uint32_t word;

	return read_target(call, call->arguments[0], &word, sizeof(word)) ? (int32_t)(word & FUTEX_TID_MASK)
									  : 0;
}

// Writers wait on one word of the lock and readers on another.
static void find_writer(const struct syscall_invocation *call, struct lock_owner *owner)
{
	static const size_t offsets[] = {offsetof(struct rwlock, phase_word),
					 offsetof(struct rwlock, writer_word)};
	struct rwlock lock;

	for (size_t i = 0; i < 2 && !architecture_is_32_bit(call->architecture) &&
			   (uint32_t)call->arguments[2] <= RWLOCK_WORD_MAX;
	     i++) {
		uint64_t address = call->arguments[0] - offsets[i];

		if (address % sizeof(uint64_t) || !read_target(call, address, &lock, sizeof(lock)) ||
		    (lock.readers & RWLOCK_WRITE_HELD) != RWLOCK_WRITE_HELD)
			continue;
		owner->address = address;
		owner->inner_tid = lock.writer;
	}
}

static const struct descriptor_layout *layout_of(const struct syscall_invocation *call)
{
	return &layouts[call->architecture];
}

// These two give 0 for memory that cannot be read.
static uint64_t read_pointer(const struct syscall_invocation *call, uint64_t address)
{
	uint64_t pointer = 0;

	return read_target(call, address, &pointer, word_bytes(call->architecture)) ? pointer : 0;
}

static int32_t read_tid(const struct syscall_invocation *call, uint64_t address)
{
	int32_t tid;

	return read_target(call, address, &tid, sizeof(tid)) ? tid : 0;
}

// The word is the thread's ID up to glibc 2.42, and from 2.43 a state that lies further on in the descriptor.
// The kernel clears it at the exit, so unlike the descriptor's other futexes it is not private.
static int32_t glibc_joined_thread(const struct syscall_invocation *call)
{
	const struct descriptor_layout *layout = layout_of(call);
	uint64_t word = call->arguments[0];

	if (call->arguments[1] & FUTEX_PRIVATE_FLAG)
		return 0;
	for (uint64_t start = (word - layout->glibc_tid) & -(uint64_t)GLIBC_DESCRIPTOR_ALIGNMENT;
	     word - start < layout->glibc_least_size; start -= GLIBC_DESCRIPTOR_ALIGNMENT)
		if (read_pointer(call, start + layout->glibc_self) == start + layout->glibc_self_target &&
		    (layout->glibc_self_target || read_pointer(call, start) == start))
			return read_tid(call, start + layout->glibc_tid);
	return 0;
}

// The word is a state. A process's descriptors form a ring, which tells them from other memory.
static int32_t musl_joined_thread(const struct syscall_invocation *call)
{
	const struct descriptor_layout *layout = layout_of(call);
	uint64_t start = call->arguments[0] - layout->musl_join_word;

	if (read_pointer(call, start) != start)
		return 0;

	uint64_t next = read_pointer(call, start + layout->musl_next);
	bool is_in_ring = next != start && read_pointer(call, next) == next &&
			  read_pointer(call, next + layout->musl_previous) == start;

	return is_in_ring ? read_tid(call, start + layout->musl_tid) : 0;
}

struct lock_owner lock_owner_find(const struct syscall_invocation *call, bool is_in_rwlock)
{
	struct lock_owner owner = {
		.kind = OWNER_OF_MUTEX, .address = call->arguments[0], .timed = call->arguments[3] != 0};
	uint32_t operation = call->arguments[1] & FUTEX_CMD_MASK;

	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2) {
		owner.inner_tid = inheriting_owner(call);
	} else if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) {
		owner.inner_tid = 0;
	} else if (is_in_rwlock) {
		owner.kind = OWNER_OF_WRITE_LOCK;
		find_writer(call, &owner);
	} else if ((owner.inner_tid = glibc_joined_thread(call) ?: musl_joined_thread(call))) {
		owner.kind = OWNER_OF_JOIN;
	} else {
		owner.inner_tid = mutex_owner(call);
	}
	return owner.inner_tid > 0 ? owner : (struct lock_owner){0};
}
