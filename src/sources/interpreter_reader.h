// Finds which processes run an interpreter, and reads their threads' frames from outside.
#pragma once

#include "model/options.h"
#include "runtimes/interpreter.h"

// It finds nothing if the options leave out runtimes or user frames.
struct interpreter_reader *interpreter_reader_new(const struct stack_options *options);
void interpreter_reader_free(struct interpreter_reader *reader);

// The interpreter of a thread's process. Valid until the next call.
struct loaded_interpreter interpreter_reader_find(struct interpreter_reader *reader, int32_t pid,
						  int32_t tid);

enum thread_motion { THREAD_IS_STILL, THREAD_IS_RUNNING };

// Valid until the next call. NULL without an interpreter that knows the thread and that dwell can read.
const struct interpreted_stack *interpreter_reader_read(struct interpreter_reader *reader, int32_t pid,
							int32_t tid, enum thread_motion motion);

// Drops what is known of a thread that has exited or called exec, and for a leader, of its process.
void interpreter_reader_forget(struct interpreter_reader *reader, int32_t tid);

// `*tid` must outlive the result.
struct remote_memory memory_of_thread(int32_t *tid);
