// Any bytes are a Ruby or PHP process's memory, or its binary, and reading them stays within bounds.
#include <fcntl.h>

#include "base/number.h"
#include "interpreter_memory.h"
#include "runtimes/php/offsets.h"
#include "runtimes/registry.h"
#include "runtimes/remote_walk.h"
#include "runtimes/ruby/offsets.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { ROOT_ADDRESS = 4096, SYMBOLS_ADDRESS = 4096 + 64, THREAD_ID = 1 };

static struct interpreter describe(uint8_t choice)
{
	size_t index = choice % (COUNT_OF(ruby_versions) + COUNT_OF(php_versions));
	struct interpreter interpreter = {0};

	if (index < COUNT_OF(ruby_versions)) {
		interpreter.operations = ruby_runtime.interpreter;
		ruby_describe(&interpreter, &ruby_versions[index],
			      (struct ruby_build){
				      ROOT_ADDRESS, SYMBOLS_ADDRESS, {.offsets = {8, 16}, .flag_mask = 1}});
	} else {
		interpreter.operations = php_runtime.interpreter;
		php_describe(&interpreter, &php_versions[index - COUNT_OF(ruby_versions)], ROOT_ADDRESS);
	}
	return interpreter;
}

// The walk seldom gets as far as these with bytes that are not a real interpreter's.
static void decode_directly(const struct interpreter *interpreter, struct cursor in,
			    struct remote_memory memory)
{
	const struct interpreter_operations *operations = interpreter->operations;
	struct code_parts code = {.parts = {in, in, in, in}};
	struct code_names names;

	operations->name_code(&code, &names);
	operations->shorten_path(names.file, -1);
	while (cursor_left(&in) > sizeof(uint64_t) && in.position < 256)
		operations->find_line(&code, cursor_u64(&in));
	if (operations->read_thread_name)
		operations->read_thread_name(
			interpreter,
			&(struct named_thread){&(struct interpreted_stack){.thread_state = ROOT_ADDRESS},
					       THREAD_ID, memory},
			names.function);
}

static void recognise(const uint8_t *bytes, size_t size)
{
	AUTO(binary) struct binary *binary = binary_new("/ruby", NULL, (struct binary_home){AT_FDCWD, NULL});
	struct interpreter interpreter;

	if (binary_load_bytes(binary, bytes, size, NULL))
		runtimes_recognise_interpreter(binary, &interpreter);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 64)
		return 0;
	struct interpreter interpreter = describe(bytes[0]);
	struct cursor memory = cursor_over(bytes, size);
	AUTO(remote_walker) struct remote_walker *walker = remote_walker_new();
	AUTO(id_map) struct id_map passed_states = {0};
	struct remote_thread thread = {.inner_tid = THREAD_ID, .is_main = true};
	struct remote_request request = {.interpreter = &interpreter,
					 .memory = {read_memory, &memory},
					 .thread = &thread,
					 .passed_states = &passed_states,
					 .is_running = bytes[1] & 1};
	const struct interpreted_stack *stack = remote_walk(walker, &request);

	check(stack);
	if (stack && stack->count && interpreter.operations->name_wait)
		interpreter.operations->name_wait(stack, "futex");
	decode_directly(&interpreter, memory, request.memory);
	recognise(bytes, size);
	return 0;
}
