// Any bytes are a Python process's memory, and reading its frames, names and tasks stays within bounds.
#include <assert.h>
#include <fcntl.h>

#include "interpreter_memory.h"
#include "runtimes/cpython/offsets.h"
#include "runtimes/registry.h"
#include "runtimes/remote_walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { RUNTIME_ADDRESS = 4096, CODE_SIZE = 200, THREAD_ID = 1, TASKS_READ = 4 };

// This program stands in for the library that describes asyncio's tasks.
__attribute__((section(".AsyncioDebug"), used, no_sanitize("address"))) static uint64_t asyncio[13] = {
	[1] = 8, [5] = 16, [6] = 24, [12] = 32};

struct process {
	struct cursor memory;
	struct remote_walker *walker;
	struct remote_request request;
};

static const struct interpreted_stack *name_frames(void *context, const uint64_t *frames, uint32_t count)
{
	struct process *process = context;

	return remote_walk_listed(process->walker, &process->request, frames, count);
}

static void take_task(void *context, const struct suspended_task *task)
{
	(void)context;
	check(task->stack);
}

static void list_tasks(struct process *process)
{
	static struct binary *self;

	if (!self)
		self = binary_open("/proc/self/exe", NULL, (struct binary_home){AT_FDCWD, NULL}, NULL);
	assert(self);
	cpython_list_tasks(&(struct task_search){.loaded = {process->request.interpreter, self, 0},
						 .memory = process->request.memory,
						 .stride = 1,
						 .most = TASKS_READ,
						 .wants_names = true,
						 .name_frames = name_frames,
						 .take = take_task,
						 .context = process});
}

// The walk seldom gets as far as these with bytes that are not a real interpreter's.
static void decode_directly(const struct process *process, uint32_t minor)
{
	static const char texts[] = "_bootstrap\0threading.py";
	AUTO_FREE struct interpreted_stack *stack =
		allocate(1, sizeof(*stack) + sizeof(stack->frames[0]) + sizeof(texts));
	struct code_parts code = {
		minor, false, 1, {process->memory, process->memory, process->memory}, {minor % 4, minor / 4}};
	struct code_names names;

	stack->count = 1;
	stack->frames[0].file = sizeof("_bootstrap");
	memcpy(&stack->frames[1], texts, sizeof(texts));
	cpython_name_code(&code, &names);
	for (uint64_t instruction = 0; instruction < 1000; instruction += 97)
		cpython_find_line(&code, instruction);
	cpython_read_thread_name(process->request.interpreter,
				 &(struct named_thread){stack, THREAD_ID, process->request.memory},
				 names.function);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 64)
		return 0;
	struct interpreter interpreter = {.operations = cpython_runtime.interpreter, .is_readable = true};
	size_t column = bytes[0] % CPYTHON_BUILD_COUNT;
	AUTO(remote_walker) struct remote_walker *walker = remote_walker_new();
	AUTO(id_map) struct id_map passed_states = {0};
	struct remote_thread thread = {.inner_tid = THREAD_ID};
	struct process process = {.memory = cursor_over(bytes, size), .walker = walker};

	for (size_t i = 0; i < CPYTHON_OFFSET_COUNT; i++)
		interpreter.offsets[i] = cpython_offsets[i][column];
	cpython_describe(&interpreter, cpython_builds[column], (struct elf_range){RUNTIME_ADDRESS, 0},
			 CODE_SIZE);
	process.request = (struct remote_request){.interpreter = &interpreter,
						  .memory = {read_memory, &process.memory},
						  .thread = &thread,
						  .passed_states = &passed_states,
						  .is_running = bytes[1] & 1};
	check(remote_walk(walker, &process.request));
	decode_directly(&process, cpython_builds[column].minor);
	if (interpreter.has_tasks && (bytes[1] & 2))
		list_tasks(&process);
	return 0;
}
