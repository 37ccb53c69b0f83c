// Go: its table of functions, the places where its runtime starts and switches stacks, and why
// goroutines park.
#include "base/memory.h"
#include "base/number.h"
#include "runtimes/go/goroutines.h"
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
	static const char *const roots[] = {"runtime.goexit", "runtime.mstart",    "runtime.rt0_go",
					    "runtime.mcall",  "runtime.morestack", "_rt0_arm64_linux"};
	static const char *const injectors[] = {"runtime.doSigPreempt", "runtime.(*sigctxt).pushCall"};
	struct go_frame found;

	if (!go_table_frame(&((const struct go_functions *)table)->table, address, &found))
		return false;
	*frame = (struct managed_frame){
		.function_address = found.function_address,
		.function_end = found.function_end,
		.depth_bytes = found.depth_bytes,
		.writes_sp = found.writes_sp,
		.is_root = is_one_of(found.function, roots, COUNT_OF(roots)),
		.is_injected = go_frame_is_injected(&found),
		.is_return_site = strcmp(found.function, "runtime.goexit") == 0,
		.has_c_frame = strcmp(found.function, "crosscall2") == 0,
		.injects = is_one_of(found.function, injectors, COUNT_OF(injectors)),
		.injects_across_calls = strcmp(found.function, "runtime.(*sigctxt).preparePanic") == 0,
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
	{FAMILY_TASK_POLLER, .user = "runtime.netpoll"},
	{FAMILY_SLEEP, .calls = "runtime.usleep*"},
	{FAMILY_LOCK, .calls = "runtime.futex*"},
	{FAMILY_RUNTIME_IDLE,
	 .user = "runtime.sysmon runtime.stopm runtime.stoplockedm runtime.mPark runtime.templateThread "
		 "runtime.notetsleepg runtime.findRunnable runtime.findrunnable"},
	{FAMILY_SYSTEM,
	 .user = "runtime.* runtime/* syscall.* internal/* os.* os/* net.* sync.* time.* io.* "
		 "bufio.* net/* sync/* io/* crypto/* database/sql* encoding/* compress/* mime/* log.* log/* "
		 "fmt.* context.* "
		 "vendor/* golang.org/x/sys/* golang.org/x/net/* golang.org/x/sync/* golang.org/x/time/*"},
	{FAMILY_START_UP, .user = "runtime.goexit*"},
	// The compiler makes these for `go` and `defer` statements.
	{FAMILY_WRAPPER, .user = "*.gowrap* *.deferwrap*"},
	{FAMILY_CLOSURE,
	 .user = "*.func1* *.func2* *.func3* *.func4* *.func5* *.func6* *.func7* *.func8* *.func9*"},
	{FAMILY_SERVES_REQUEST, .user = "*.ServeHTTP google.golang.org/grpc.(*Server).processUnaryRPC"},
	// A handler may stay for as long as its client does.
	{FAMILY_RUNTIME_IDLE, .user = "net/http/pprof.sleep */websocket.(*Conn).NextReader "
				      "*/websocket.(*Conn).nextReader"},
	// gRPC reads each connection in a goroutine of its own.
	{FAMILY_RUNTIME_IDLE,
	 .user = "*/transport.(*http2Server).HandleStreams */transport.(*http2Client).reader"},
	{FAMILY_LIBRARY_NEED,
	 .user = "net/http.(*Transport).roundTrip net/http.(*bodyEOFSignal).Read net/rpc.(*Client).Call "
		 "net.(*Dialer).DialContext net.(*Resolver).* database/sql.(*DB).conn database/sql.withLock "
		 "golang.org/x/sync/semaphore.* golang.org/x/sync/singleflight.* "
		 "google.golang.org/grpc.(*ClientConn).Invoke"},
};

// The runtime keeps a number for the reason too, but each release renumbers them, and up to 1.19 a mutex and
// a WaitGroup share one. Goroutines that share a descriptor queue for it, which counts as the call they made.
static const struct task_reason_row reasons[] = {
	{TASK_REASON_MUTEX, "sync.(*Mutex).* sync.(*RWMutex).* internal/sync.(*Mutex).*"},
	{TASK_REASON_SEND, "runtime.chansend"},
	{TASK_REASON_RECEIVE, "runtime.chanrecv"},
	{TASK_REASON_SELECT, "runtime.selectgo runtime.block"},
	{TASK_REASON_CONDITION, "sync.(*Cond).Wait"},
	{TASK_REASON_JOIN, "sync.(*WaitGroup).Wait"},
	{TASK_REASON_ACCEPT, "internal/poll.(*FD).Accept"},
	{TASK_REASON_READ, "internal/poll.spliceDrain internal/poll.(*FD).Read* internal/poll.(*FD).RawRead"},
	{TASK_REASON_WRITE, "internal/poll.(*pollDesc).waitWrite internal/poll.(*FD).Write* "
			    "internal/poll.(*FD).WaitWrite internal/poll.(*FD).RawWrite"},
	{TASK_REASON_SLEEP, "time.Sleep"},
	{TASK_REASON_COLLECTOR, "runtime.gcAssistAlloc runtime.gcWaitOnMark runtime.gcStart"},
	{0},
};

static const struct task_vocabulary vocabulary = {"goroutine", "runtime.gopark", reasons};

const struct runtime go_runtime = {
	.name = "Go",
	.frame_families = {families, COUNT_OF(families)},
	.tasks = &(const struct task_operations){go_runs_in, go_list_tasks, &vocabulary},
	.open_function_table = open_function_table,
};
