// Says what Ruby's threads are called, and what they wait for.
#include "base/number.h"
#include "base/text.h"
#include "runtimes/ruby/ruby.h"

enum { TYPE_MASK = 0x1f, TYPE_STRING = 5 };

static bool read_all(struct remote_memory memory, uint64_t address, void *bytes, size_t size)
{
	return memory.read(memory.context, address, bytes, size) == size;
}

bool ruby_read_thread_name(const struct interpreter *interpreter, const struct named_thread *thread,
			   char name[INTERPRETER_TEXT_BYTES])
{
	const struct part_layout *string = &interpreter->layout.codes[CODE_INTERPRETED].parts[RUBY_PART_NAME];
	uint64_t object, header[LAYOUT_BLOCK_WORDS] = {0};

	if (!read_all(thread->memory, thread->stack->thread_state + interpreter->offsets[RUBY_THREAD_NAME],
		      &object, sizeof(object)) ||
	    !read_all(thread->memory, object, header, string->header_bytes) ||
	    (header[0] & TYPE_MASK) != TYPE_STRING)
		return false;

	const struct part_form *form = &string->forms[walk_test(header, &string->forms[0].applies) ? 0 : 1];
	size_t size = MIN(walk_field(header, form->length), (uint64_t)string->most_bytes);
	uint64_t data =
		form->data_pointer.width ? walk_field(header, form->data_pointer) : object + form->data;

	name[size] = '\0';
	return read_all(thread->memory, data, name, size) && *name;
}

// Whether the frame is a method of one of Ruby's core classes, with one of these names.
static bool is_core_method(const struct interpreted_stack *stack, uint32_t index, const char *const *names)
{
	if (index >= stack->count)
		return false;
	const char *file = interpreted_text(stack, stack->frames[index].file);

	if (strcmp(file, BUILTIN_FILE) != 0 && !starts_with(file, "<internal:"))
		return false;
	while (*names && strcmp(*names, interpreted_text(stack, stack->frames[index].name)) != 0)
		names++;
	return *names;
}

// Sleeps, mutexes, queues and joins all wait on a futex. Before 3.3, one thread at a time waits in ppoll()
// instead, to take the process's signals.
enum wait_kind ruby_name_wait(const struct interpreted_stack *stack, const char *syscall)
{
	static const char *const sleeps[] = {"sleep", NULL}, *const conditions[] = {"wait", "wait_for_cond",
										    NULL};
	static const char *const locks[] = {"lock", "synchronize", "enter", "mon_enter", "mon_synchronize",
					    "pop",  "shift",       "deq",   "push",      "enq",
					    "<<",   "join",        "value", NULL};

	if (strcmp(syscall, "futex") != 0 && strcmp(syscall, "ppoll") != 0)
		return WAIT_OTHER;
	// ConditionVariable#wait calls Mutex#sleep.
	if (is_core_method(stack, 0, sleeps))
		return is_core_method(stack, 1, conditions) ? WAIT_LOCK : WAIT_SLEEP;
	return is_core_method(stack, 0, locks) ? WAIT_LOCK : WAIT_OTHER;
}
