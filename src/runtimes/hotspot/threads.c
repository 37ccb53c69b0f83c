// Finds a thread in HotSpot's list, and follows its Thread object to its name on the Java heap.
#include "runtimes/hotspot/threads.h"

#include "base/number.h"
#include "runtimes/hotspot/objects.h"

enum {
	THREADS_MAX = 1 << 16,
	// After a search of the list, none is made for this many times as long as it took: 2% of a core.
	SEARCH_PAUSE_FACTOR = 50,
	FIELD_TABLE_BYTES_MAX = 4096, // Thread has about 50 fields, of 12 bytes at most.
};

void java_threads_free(struct java_threads *threads)
{
	id_map_free(&threads->by_tid);
}

static uint32_t tid_of(const struct jvm *jvm, uint64_t thread)
{
	return (uint32_t)jvm_get(jvm, jvm_get(jvm, thread, JVM_THREAD_OS, JVM_WORD), JVM_OS_THREAD_ID,
				 sizeof(uint32_t));
}

static void search_list(struct java_threads *threads, const struct jvm *jvm)
{
	uint64_t start_ns = monotonic_ns(), list = jvm_get(jvm, 0, JVM_THREADS, JVM_WORD);

	if (start_ns < threads->search_after_ns)
		return;
	id_map_free(&threads->by_tid);
	if (jvm->version == 11) {
		for (int i = 0; list && i < THREADS_MAX;
		     i++, list = jvm_get(jvm, list, JVM_THREAD_NEXT, JVM_WORD))
			id_map_set(&threads->by_tid, tid_of(jvm, list), list);
	} else {
		uint64_t items = jvm_get(jvm, list, JVM_THREADS_ITEMS, JVM_WORD),
			 count = jvm_get(jvm, list, JVM_THREADS_LENGTH, sizeof(uint32_t));

		for (uint64_t i = 0; i < MIN(count, THREADS_MAX); i++) {
			uint64_t thread = jvm_number(jvm, items + i * JVM_WORD, JVM_WORD);

			id_map_set(&threads->by_tid, tid_of(jvm, thread), thread);
		}
	}
	threads->search_after_ns = start_ns + (monotonic_ns() - start_ns) * SEARCH_PAUSE_FACTOR;
}

static uint64_t find_thread(struct java_threads *threads, const struct jvm *jvm, uint32_t tid)
{
	uint64_t thread = id_map_get(&threads->by_tid, tid);

	if (!thread || tid_of(jvm, thread) != tid) {
		id_map_remove(&threads->by_tid, tid);
		search_list(threads, jvm);
	}
	return id_map_get(&threads->by_tid, tid);
}

struct field {
	uint64_t name_index, offset;
};

// Up to Java 20 a field is six 16-bit numbers, of which the last two hold its offset above a tag of 2 bits.
// Later it is five compressed numbers, and one more for each of three flags.
static struct field next_field(const struct jvm *jvm, struct cursor *in)
{
	enum { TAG_BITS = 2, IS_INITIALIZED = 1, IS_GENERIC = 4, IS_CONTENDED = 16 };
	uint32_t numbers[5];
	uint16_t slots[6];

	if (jvm->version < 21) {
		cursor_read(in, slots, sizeof(slots));
		return (struct field){slots[1], ((uint32_t)slots[5] << 16 | slots[4]) >> TAG_BITS};
	}
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		numbers[i] = jvm_decode_number(jvm, in);
	for (int extra = __builtin_popcount(numbers[4] & (IS_INITIALIZED | IS_GENERIC | IS_CONTENDED)); extra;
	     extra--)
		jvm_decode_number(jvm, in);
	return (struct field){numbers[0], numbers[2]};
}

// Its offset in the class's objects, or 0.
static uint64_t find_field(const struct jvm *jvm, enum jvm_field known_class, const char *wanted)
{
	uint64_t class = jvm_get(jvm, 0, known_class, JVM_WORD),
		 pool = jvm_get(jvm, class, JVM_CLASS_POOL, JVM_WORD), count;
	uint8_t bytes[FIELD_TABLE_BYTES_MAX];
	char name[JVM_TEXT_BYTES];
	struct cursor in = cursor_over(
		bytes, jvm->memory.read(jvm->memory.context, jvm_get(jvm, class, JVM_CLASS_FIELDS, JVM_WORD),
					bytes, sizeof(bytes)));

	cursor_u32(&in); // The array's length.
	if (jvm->version < 21) {
		count = jvm_get(jvm, class, JVM_CLASS_FIELD_COUNT, sizeof(uint16_t));
	} else {
		count = jvm_decode_number(jvm, &in);
		jvm_decode_number(jvm, &in); // How many fields the JVM has added.
	}
	for (; count && !in.failed; count--) {
		struct field field = next_field(jvm, &in);

		if (jvm_read_pool_symbol(jvm, pool, field.name_index, name) && strcmp(name, wanted) == 0)
			return field.offset;
	}
	return 0;
}

// From Latin-1 or UTF-16 to UTF-8. Half a surrogate pair becomes bytes that outputs escape.
static void decode_string(struct cursor in, bool is_wide, char *text)
{
	while (cursor_left(&in)) {
		uint32_t point = is_wide ? cursor_u16(&in) : cursor_u8(&in);

		if (point >> 10 == 0xd800 >> 10)
			point = 0x10000 + ((point & 0x3ff) << 10 | (cursor_u16(&in) & 0x3ff));
		int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*text++ = (char)(following ? 0xff80U >> following | point >> 6 * following : point);
		while (following--)
			*text++ = (char)(0x80 | (point >> 6 * following & 0x3f));
	}
	*text = '\0';
}

static bool read_name(const struct java_threads *threads, const struct jvm *jvm, uint64_t thread,
		      char name[JIT_THREAD_NAME_BYTES])
{
	// From Java 16 the thread has a handle, which points to the reference.
	uint64_t slot = jvm->version == 11 ? thread + jvm->fields[JVM_THREAD_OBJECT]
					   : jvm_get(jvm, thread, JVM_THREAD_OBJECT, JVM_WORD);
	uint64_t string = object_of_field(jvm, object_of_root(jvm, slot) + threads->name_field);
	uint64_t length_at = object_of_field(jvm, string + threads->value_field) +
			     (jvm->flags[JVM_HAS_COMPACT_HEADERS]  ? 8
			      : jvm->flags[JVM_COMPRESSES_CLASSES] ? 12
								   : 16);
	uint64_t text_at = jvm->version < 23 ? roundup(length_at + sizeof(uint32_t), JVM_WORD)
					     : length_at + sizeof(uint32_t);
	uint8_t bytes[JIT_THREAD_NAME_BYTES / 2 - 4]; // Each takes at most two in UTF-8, and a cut pair four.
	size_t size = jvm_number(jvm, length_at, sizeof(uint32_t));

	size = MIN(size, sizeof(bytes));
	if (object_class(jvm, string) != jvm_get(jvm, 0, JVM_STRING_CLASS, JVM_WORD) ||
	    !jvm_read(jvm, text_at, bytes, size))
		return false;
	decode_string(cursor_over(bytes, size), jvm_number(jvm, string + threads->coder_field, 1), name);
	return true;
}

static bool has_on_lock_stack(const struct jvm *jvm, uint64_t thread, uint64_t monitor)
{
	enum { LOCK_STACK_ENTRIES = 8 };
	uint64_t object = object_of_root(jvm, jvm_get(jvm, monitor, JVM_MONITOR_OBJECT, JVM_WORD));
	uint64_t locks = thread + jvm->fields[JVM_THREAD_LOCKS], slot = locks + jvm->fields[JVM_LOCKS_FIRST];
	uint64_t end = thread + jvm_get(jvm, locks, JVM_LOCKS_END, sizeof(uint32_t));

	for (int i = 0; i < LOCK_STACK_ENTRIES && slot < end; i++, slot += JVM_WORD)
		if (jvm_number(jvm, slot, JVM_WORD) == object)
			return true;
	return false;
}

// The owner is the thread, or the place on its stack where it locked the object. In Java 25 it is the
// thread's ID.
static bool is_owner(const struct jvm *jvm, uint64_t thread, uint64_t monitor, uint64_t owner)
{
	// A waiter made the monitor for an object that was locked without one, and could not tell by whom.
	enum { ANONYMOUS_OWNER = 1 };

	if (owner == ANONYMOUS_OWNER)
		return jvm->version >= 21 && has_on_lock_stack(jvm, thread, monitor);
	if (jvm->version >= 25)
		return owner == jvm_get(jvm, thread, JVM_THREAD_OWNER_ID, JVM_WORD);
	return owner == thread || jvm_get(jvm, thread, JVM_THREAD_STACK_END, JVM_WORD) - owner <
					  jvm_get(jvm, thread, JVM_THREAD_STACK_SIZE, JVM_WORD);
}

static void find_holder(const struct java_threads *threads, const struct jvm *jvm, uint64_t waiter,
			struct jit_thread *thread)
{
	uint64_t monitor = jvm_get(jvm, waiter, JVM_THREAD_MONITOR, JVM_WORD);
	uint64_t owner = monitor ? jvm_get(jvm, monitor, JVM_MONITOR_OWNER, JVM_WORD) : 0;

	id_map_for_each (entry, &threads->by_tid)
		if (owner && entry->value != waiter && is_owner(jvm, entry->value, monitor, owner)) {
			thread->lock_address = monitor;
			thread->holder_inner_tid = (int32_t)entry->key;
			return;
		}
}

bool java_threads_read(struct java_threads *threads, const struct jvm *jvm, int32_t inner_tid,
		       struct jit_thread *thread)
{
	uint64_t address = find_thread(threads, jvm, (uint32_t)inner_tid);
	char again[JIT_THREAD_NAME_BYTES];

	if (!address)
		return false;
	if (!threads->name_field || !threads->value_field || !threads->coder_field) {
		threads->name_field = find_field(jvm, JVM_THREAD_CLASS, "name");
		threads->value_field = find_field(jvm, JVM_STRING_CLASS, "value");
		threads->coder_field = find_field(jvm, JVM_STRING_CLASS, "coder");
	}
	// The collector may move the objects meanwhile.
	if (!read_name(threads, jvm, address, thread->name) || !read_name(threads, jvm, address, again) ||
	    strcmp(thread->name, again) != 0)
		*thread->name = '\0';
	if (thread->wants_holder)
		find_holder(threads, jvm, address, thread);
	return true;
}
