// Feeds arbitrary bytes to the Intel PT decoder, as a full trace or as windows, over arbitrary code.
// An input is a byte of settings, CODE_BYTES of code, and then the trace.
#include <fcntl.h>

#include "base/cursor.h"
#include "base/number.h"
#include "pt/sample_stacks.h"

enum {
	CODE_BYTES = 64,
	USER_ADDRESS = 0x1000,
	PIECE_BYTES = 61,
	WINDOW_BYTES = 96,
	SAMPLES = 24,
	PID = 7,
};

enum setting {
	WINDOWS = 1,
	PER_CPU = 2,
	TIMED = 4,
	KERNEL = 8,
};

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	uint8_t code[CODE_BYTES];
};

#define KERNEL_ADDRESS UINT64_C(0xffffffff81000000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void load_code(struct binary *binary, uint64_t address, struct cursor code)
{
	struct image image = {.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
						     ELFDATA2LSB, EV_CURRENT},
					 .e_type = ET_EXEC,
					 .e_machine = EM_X86_64,
					 .e_version = EV_CURRENT,
					 .e_phoff = offsetof(struct image, segment),
					 .e_phentsize = sizeof(image.segment),
					 .e_phnum = 1},
			      .segment = {PT_LOAD, PF_R | PF_X, offsetof(struct image, code), address,
					  address, CODE_BYTES, CODE_BYTES, 1}};

	cursor_read(&code, image.code, CODE_BYTES);
	if (!binary_load_bytes(binary, &image, sizeof(image), NULL))
		abort();
}

// A function starts every 16 bytes, and the first is the root.
static bool find_function(struct binary *binary, uint64_t address, struct function_extent *function)
{
	(void)binary;
	*function = (struct function_extent){address & ~15, (address | 15) + 1, address < USER_ADDRESS + 16};
	return true;
}

static bool refill(void *context, int32_t cpu_or_tid, struct step_queue *queue)
{
	struct cursor *trace = context;
	size_t size = MIN(cursor_left(trace), PIECE_BYTES);

	(void)cpu_or_tid;
	if (HAVE_PT)
		step_queue_feed(queue, cursor_take(trace, size), size);
	return size;
}

static void check_event(void *context, const struct event *event)
{
	const struct raw_stack *stack = event->stack;

	*(size_t *)context += event->type == EVENT_SAMPLE;
	for (size_t i = 0; stack && i < stack->kernel_count; i++)
		if (!is_kernel_address(stack->kernel[i] - (i > 0)))
			abort();
}

static void take_samples(struct pt_stacks *stacks, struct cursor windows)
{
	for (uint64_t i = 0; i < SAMPLES; i++) {
		uint64_t address = (i % 3 == 2 ? KERNEL_ADDRESS : USER_ADDRESS) + i % 4 * 16;
		struct raw_stack raw = {.user = &address,
					.user_count = !is_kernel_address(address),
					.kernel = &address,
					.kernel_count = is_kernel_address(address),
					.chain_end = WALK_NO_USER_STACK,
					.trace = windows.bytes + windows.position,
					.trace_size = MIN(cursor_left(&windows), WINDOW_BYTES)};
		struct event event = {.type = EVENT_SWITCH,
				      .pid = PID,
				      .tid = PID + (int32_t)(i / 4 % 2),
				      .time_ns = 1 + i * 10};

		pt_stacks_deliver(stacks, &event);
		event.type = EVENT_SAMPLE;
		event.time_ns += 5;
		event.stack = &raw;
		pt_stacks_deliver(stacks, &event);
		if (i % 11 == 10)
			pt_stacks_deliver(stacks, &(struct event){.type = EVENT_EXIT,
								  .pid = PID,
								  .tid = event.tid,
								  .time_ns = event.time_ns});
		cursor_take(&windows, MIN(cursor_left(&windows), PIECE_BYTES));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(data, size);
	uint8_t settings = cursor_u8(&in);
	struct cursor code = cursor_slice(&in, CODE_BYTES);
	AUTO(machine) struct machine *machine = machine_new(&(struct machine_options){0});
	AUTO(binary)
	struct binary *kcore = binary_new("kcore", NULL, (struct binary_home){.root_fd = AT_FDCWD});
	size_t delivered = 0;
	struct pt_stacks_options options = {
		.machine = machine,
		.sink = {check_event, &delivered},
		.find_function = find_function,
		.kcore = kcore,
		.timing = {.tsc.multiplier = settings & TIMED ? 1 : 0, .mtc = {2, 1, settings >> 4}},
		.full_trace = {settings & WINDOWS ? NULL : refill, &in},
		.per_cpu = settings & PER_CPU,
		.traces_kernel = settings & KERNEL,
		.lists_errors = true};

	machine_add_thread(machine, PID, PID);
	machine_map(machine, PID,
		    &(struct mapping_report){.start = USER_ADDRESS,
					     .size = CODE_BYTES,
					     .file_offset = offsetof(struct image, code),
					     .path = "/fuzzed"});
	load_code(machine_space(machine, PID).mappings[0].binary, USER_ADDRESS, code);
	load_code(kcore, KERNEL_ADDRESS, code);

	struct pt_stacks *stacks = pt_stacks_new(&options);

	take_samples(stacks, in);
	pt_stacks_finish(stacks);
	pt_stacks_free(stacks);
	if (HAVE_PT && delivered != SAMPLES)
		abort();
	return 0;
}
