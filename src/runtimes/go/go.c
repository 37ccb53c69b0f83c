// Go: its table of functions, and the places where its runtime starts and switches stacks.
#include "base/memory.h"
#include "base/number.h"
#include "runtimes/go/module_data.h"
#include "runtimes/registry.h"

struct go_functions {
	struct function_table interface;
	struct go_table table;
};

static bool is_one_of(const char *function, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(function, names[i]) == 0)
			return true;
	return false;
}

static bool find_frame(const struct function_table *table, uint64_t address, struct managed_frame *frame)
{
	// After mcall and morestack the scheduler may give the goroutine to another thread, so the walk must
	// not go on into the goroutine's stack.
	static const char *const roots[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
					    "runtime.mcall", "runtime.morestack"};
	static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic0",
					       "runtime.sigpanic"};
	struct go_frame found;

	if (!go_table_frame(&((const struct go_functions *)table)->table, address, &found))
		return false;
	*frame = (struct managed_frame){
		.function_address = found.function_address,
		.function_end = found.function_end,
		.depth_bytes = found.depth_bytes,
		.writes_sp = found.writes_sp,
		.is_root = is_one_of(found.function, roots, COUNT_OF(roots)),
		.is_injected = is_one_of(found.function, injected, COUNT_OF(injected)),
		.is_return_site = strcmp(found.function, "runtime.goexit") == 0,
	};
	return true;
}

static bool find_names(const struct function_table *table, uint64_t address, struct locations *found)
{
	return go_table_find(&((const struct go_functions *)table)->table, address, found);
}

static struct function_table *open_function_table(struct binary *binary)
{
	struct go_table table;

	if (!go_binary_load_table(binary, &table))
		return NULL;
	struct go_functions *functions = NEW(struct go_functions);

	*functions = (struct go_functions){{find_frame, find_names}, table};
	return &functions->interface;
}

static const struct family_names families[] = {
	// Its threads park whenever they have no goroutine to run, whatever the goroutines wait for.
	{FAMILY_POLL, .calls = "runtime.epollwait* runtime.netpoll"},
	{FAMILY_SLEEP, .calls = "runtime.usleep*"},
	{FAMILY_LOCK, .calls = "runtime.futex*"},
	{FAMILY_RUNTIME_IDLE,
	 .user = "runtime.sysmon runtime.stopm runtime.stoplockedm runtime.mPark runtime.templateThread "
		 "runtime.notetsleepg runtime.findRunnable runtime.findrunnable"},
	{FAMILY_SYSTEM, .user = "runtime.* runtime/* syscall.* internal/* os.* os/* net.* sync.* time.* io.* "
				"bufio.* golang.org/x/sys/*"},
	{FAMILY_START_UP, .user = "runtime.goexit*"},
};

const struct runtime go_runtime = {
	.name = "Go",
	.frame_families = {families, COUNT_OF(families)},
	.open_function_table = open_function_table,
};
