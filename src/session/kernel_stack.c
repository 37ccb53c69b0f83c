// Reads kernel stacks by their functions' names.
#include "session/kernel_stack.h"

#include "base/number.h"
#include "base/text.h"

enum { TRACING_FRAMES_MAX = 8 };

static const char *const tracing[] = {
	"bpf_prog_",      "bpf_trace_run",    "__bpf_trace_",      "__traceiter_",       "perf_trace_",
	"trace_call_bpf", "kprobe_perf_func", "kprobe_dispatcher", "finish_task_switch", NULL,
};

// Where the kernel stops doing the work of whichever thread is on the CPU.
static const char *const interrupt_entries[] = {
	"asm_sysvec_",          "asm_common_interrupt", "fred_sysvec_", "fred_extint",
	"run_ksoftirqd",        "__irq_exit_rcu",       "irq_exit_rcu", "flush_smp_call_function_queue",
	"apic_timer_interrupt", "ret_from_intr",        NULL,
};

// Deferred work of timers and disks, which any thread may run when it next allows that. The network's is
// not here, as over loopback it is the sender's own.
static const char *const borrowed_work[] = {"run_timer_softirq", "hrtimer_run_softirq", "blk_done_softirq",
					    "rcu_core",          "tasklet_action",      NULL};

// After these, an interrupt is over and the thread is back at its own work, such as taking a signal.
static const char *const interrupt_exits[] = {"irqentry_exit", "exit_to_user_mode", NULL};

static const struct {
	enum waker_kind kind;
	const char *const *functions;
} devices[] = {
	{WAKER_DISK, (const char *const[]){"blk_", "bio_endio", "nvme_", "virtblk_", "scsi_", NULL}},
	{WAKER_NETWORK, (const char *const[]){"net_rx_action", "net_tx_action", "tcp_", "sock_def_", NULL}},
	{WAKER_TIMER,
	 (const char *const[]){"hrtimer_", "__hrtimer_run_queues", "call_timer_fn", "run_timer_", NULL}},
};

static bool is_one_of(const char *function, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (**prefixes == *function && starts_with(function, *prefixes))
			return true;
	return false;
}

static bool ends_in_kernel(const struct catalog *catalog, stack_id stack)
{
	return catalog->frames.items[catalog->stacks.items[stack].frame].key.kind == FRAME_KERNEL;
}

// The name of the stack's innermost frame, or NULL unless that is the kernel's.
static const char *kernel_function(const struct catalog *catalog, struct namer *namer, stack_id stack)
{
	frame_id frame = catalog->stacks.items[stack].frame;

	if (!ends_in_kernel(catalog, stack))
		return NULL;
	namer_name_frame(namer, frame);
	return catalog_function(catalog, frame);
}

stack_id kernel_stack_trim(struct catalog *catalog, struct namer *namer, stack_id stack)
{
	stack_id node = stack;
	const char *function;

	for (int depth = 0; depth < TRACING_FRAMES_MAX && (function = kernel_function(catalog, namer, node));
	     depth++) {
		node = catalog->stacks.items[node].caller;
		if (node && is_one_of(function, tracing))
			stack = node;
	}
	return stack;
}

static stack_id with_frames(struct catalog *catalog, stack_id stack, const frame_id *innermost_first,
			    size_t count)
{
	while (count)
		stack = catalog_stack(catalog, stack, innermost_first[--count]);
	return stack;
}

stack_id kernel_stack_limit(struct catalog *catalog, stack_id stack, uint32_t depth)
{
	frame_id frames[KERNEL_DEPTH_MAX];
	size_t count = 0;

	if (depth >= KERNEL_DEPTH_MAX)
		return stack;
	for (; ends_in_kernel(catalog, stack); stack = catalog->stacks.items[stack].caller)
		if (count < depth)
			frames[count++] = catalog->stacks.items[stack].frame;
	return with_frames(catalog, stack, frames, count);
}

static enum waker_kind device_of(const char *function)
{
	for (size_t i = 0; i < COUNT_OF(devices); i++)
		if (is_one_of(function, devices[i].functions))
			return devices[i].kind;
	return WAKER_INTERRUPT;
}

enum waker_kind kernel_stack_waker(struct catalog *catalog, struct namer *namer, stack_id *stack)
{
	frame_id frames[KERNEL_DEPTH_MAX];
	size_t count = 0;
	enum waker_kind device = WAKER_INTERRUPT;
	bool named = false;
	const char *function;

	for (stack_id node = *stack;
	     count < COUNT_OF(frames) && (function = kernel_function(catalog, namer, node));
	     node = catalog->stacks.items[node].caller) {
		frames[count++] = catalog->stacks.items[node].frame;
		named |= *function != '\0';
		if (is_one_of(function, interrupt_exits))
			break;
		if (device == WAKER_INTERRUPT)
			device = device_of(function);
		if (!is_one_of(function, interrupt_entries) && !is_one_of(function, borrowed_work))
			continue;
		*stack = with_frames(catalog, 0, frames, count);
		return device;
	}
	// Without names, an interrupt cannot be told from the thread under it.
	return named ? WAKER_THREAD : WAKER_UNKNOWN;
}
