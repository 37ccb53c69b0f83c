// Reads the names that the threading module gives its threads.
#include "runtimes/cpython/objects.h"

// Such a thread begins in Thread._bootstrap, whose first variable is the Thread. No other is looked at.
static bool begins_in_threading(const struct interpreted_stack *stack)
{
	const struct interpreted_frame *root = &stack->frames[stack->count - 1];
	const char *function = interpreted_text(stack, root->name);

	return strcmp(basename(interpreted_text(stack, root->file)), "threading.py") == 0 &&
	       (strcmp(function, "Thread._bootstrap") == 0 || strcmp(function, "_bootstrap") == 0);
}

bool cpython_read_thread_name(const struct interpreter *interpreter, const struct named_thread *thread,
			      char name[INTERPRETER_TEXT_BYTES])
{
	struct python_heap heap = {interpreter, interpreter->offsets, thread->memory};

	if (!thread->stack->count || !begins_in_threading(thread->stack))
		return false;
	uint64_t object = python_reference(&heap, thread->stack->root_frame + heap.at[PY_FRAME_LOCALS]);

	// By now the frame's memory may be another thread's.
	return python_small_int(&heap, python_attribute(&heap, object, "_native_id")) ==
		       (uint32_t)thread->inner_tid &&
	       python_string(&heap, python_attribute(&heap, object, "_name"), name) && *name;
}
