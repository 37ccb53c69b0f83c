// Follows one trace through the code.
#include "pt/control_flow.h"

#if HAVE_PT

#include "base/number.h"

enum {
	// Direct branches leave no packet, so a wrong address can lead into a loop of them that never ends.
	// This many in a row are taken as such a loop.
	DIRECT_BRANCHES_MAX = 1 << 12
};

void flow_init(struct flow *flow, struct code_cache *code, const struct id_map *threads,
	       const struct trace_timing *timing)
{
	*flow = (struct flow){.code = code,
			      .runs.threads = threads,
			      .stack = &flow->placeholder_stack,
			      .placeholder_stack.pid = -1};
	step_queue_init(&flow->steps, timing);
}

void flow_free(struct flow *flow)
{
	step_queue_free(&flow->steps);
	vector_free(&flow->runs.runs);
	call_stack_free(&flow->placeholder_stack);
}

static bool runs_user_code(const struct flow *flow)
{
	return flow->state == FLOW_RUNNING && !is_kernel_address(flow->address);
}

// A thread's trace starts a little before its switch is recorded, but its user code only after.
static struct call_stack *find_stack(struct flow *flow)
{
	struct call_stack *stack =
		run_queue_stack(&flow->runs, runs_user_code(flow) ? UINT64_MAX : flow->now_ns);

	return stack ? stack : &flow->placeholder_stack;
}

static void forget_block(struct flow *flow)
{
	flow->mapped = (struct mapped_code){0};
	flow->block = NULL;
}

static void choose_stack(struct flow *flow)
{
	struct call_stack *stack = find_stack(flow);
	int32_t pid = flow->runs.runs.count ? flow->runs.runs.items[0].pid : -1;

	// A thread that has exited has no stack, but its trace must be decoded to reach the next thread's.
	if (stack == flow->stack && flow->placeholder_stack.pid == pid)
		return;
	flow->stack = stack;
	flow->placeholder_stack.pid = pid;
	call_stack_distrust_kernel(stack);
	call_stack_forget(&flow->placeholder_stack);
	forget_block(flow);
}

void flow_refresh(struct flow *flow)
{
	forget_block(flow);
	choose_stack(flow);
}

static void lose_track(struct flow *flow)
{
	call_stack_forget(flow->stack);
	flow->state = FLOW_LOST;
	flow->in_gap = flow->has_gaps = true;
	flow->branch_count = flow->return_count = 0;
}

static bool report_gap(struct flow *flow, enum gap_cause cause)
{
	struct gap gap = {cause, flow->now_ns, flow->state == FLOW_RUNNING ? flow->address : 0,
			  flow->stack->pid};

	// The code of a thread that we do not know is not expected to be found.
	if (flow->stack != &flow->placeholder_stack || cause != GAP_NO_CODE)
		flow->gaps.report(flow->gaps.context, &gap);
	lose_track(flow);
	return false;
}

void flow_end_runs(struct flow *flow, uint64_t time_ns)
{
	if (!flow->runs.runs.count || flow->runs.runs.items[0].out_ns > time_ns)
		return;
	// Threads are switched only in the kernel. If we are in user code, the trace's times were too coarse
	// to show where the switch was.
	if (runs_user_code(flow))
		lose_track(flow);
	run_queue_pass(&flow->runs, time_ns, !flow->in_gap && flow->state != FLOW_LOST);
	choose_stack(flow);
}

static void set_time(struct flow *flow, uint64_t time_ns)
{
	flow->is_replay = flow->in_gap && time_ns < flow->now_ns;
	flow->now_ns = MAX(flow->now_ns, time_ns);
	flow_end_runs(flow, saturating_sub(flow->now_ns, 1));
	if (flow->stack == &flow->placeholder_stack)
		choose_stack(flow);
}

static inline bool go_to(struct flow *flow, uint64_t address)
{
	flow->address = address;
	flow->block = code_block(flow->code, flow->stack->pid, address, &flow->mapped);
	return flow->block || report_gap(flow, GAP_NO_CODE);
}

// Goes on at an address that no branch led to: after a pause, a gap or the kernel's return.
static void resume(struct flow *flow, uint64_t address)
{
	if (flow->is_replay)
		return;
	if (!is_kernel_address(address)) {
		flow->state = FLOW_PAUSED;
		flow_end_runs(flow, flow->now_ns);
	}
	flow->state = FLOW_RUNNING;
	flow->address = address;
	flow->block = NULL;
	choose_stack(flow);
	if (flow->in_gap || flow->thread_is_unknown)
		call_stack_forget(flow->stack);
	flow->in_gap = false;
	call_stack_resume(flow->stack, flow->code, address);
}

static inline bool go_to_successor(struct flow *flow, bool taken)
{
	struct block *from = flow->block;
	uint64_t address = flow->address + (taken ? (uint64_t)from->target : from->size);

	if (from->next[taken]) {
		flow->address = address;
		flow->block = from->next[taken];
		return true;
	}

	bool is_near = mapped_code_holds(&flow->mapped, address);

	if (!go_to(flow, address))
		return false;
	if (is_near)
		from->next[taken] = flow->block;
	return true;
}

static inline void take_call(struct flow *flow)
{
	uint64_t return_address = flow->address + flow->block->size;

	flow->returns[flow->return_top++ % RETURN_RING_SIZE] = return_address;
	flow->return_count += flow->return_count < RETURN_RING_SIZE;
	if (flow->block->end != BLOCK_SPECULATION_TRAP)
		call_stack_push(flow->stack, return_address, CALLER_IN_CALL);
}

// A compressed return has no address in the trace, so this mirrors the processor's own stack of calls.
// Returns 0 if that is empty.
static inline uint64_t take_expected_return(struct flow *flow)
{
	if (!flow->return_count)
		return 0;
	flow->return_count--;
	return flow->returns[--flow->return_top % RETURN_RING_SIZE];
}

static inline bool is_direct(const struct block *block)
{
	return block->end <= BLOCK_SPECULATION_TRAP;
}

// Follows the branches that leave no mark in the trace, but not past `stop`, if that is not 0.
static inline bool follow_direct_branches(struct flow *flow, uint64_t stop)
{
	if (!flow->block && !go_to(flow, flow->address))
		return false;
	for (unsigned count = 0; is_direct(flow->block) && stop - flow->address >= flow->block->size;
	     count++) {
		if (count == DIRECT_BRANCHES_MAX)
			return report_gap(flow, GAP_MISMATCH);
		if (flow->block->end != BLOCK_JUMP)
			take_call(flow);
		if (flow->block->change == STACK_SWITCHED && !is_kernel_address(flow->address))
			call_stack_forget(flow->stack);
		if (!go_to_successor(flow, true))
			return false;
	}
	return true;
}

static void take_unusual_return(struct flow *flow, const struct block *from)
{
	struct caller_stack *side = call_stack_side(flow->stack, flow->address);

	if (from->change == STACK_RETURN_REPLACED && side->callers.count > side->unverified)
		side->callers.count--;
	else
		call_stack_return(flow->stack, flow->code, flow->address, flow->block);
}

static inline void take_return(struct flow *flow, uint64_t target)
{
	const struct block *from = flow->block;

	if (!go_to(flow, target))
		return;
	if (!call_stack_pop(flow->stack, target))
		take_unusual_return(flow, from);
	else
		flow->block->returned_to = true;
}

static void take_target(struct flow *flow, uint64_t target)
{
	const struct block *from = flow->block;

	switch (from->end) {
	case BLOCK_RETURN:
		take_expected_return(flow);
		take_return(flow, target);
		break;
	case BLOCK_INDIRECT_CALL:
		take_call(flow);
		go_to(flow, target);
		break;
	case BLOCK_INDIRECT_JUMP:
		if (go_to(flow, target) && from->change == STACK_POINTER_SET)
			call_stack_nonlocal_jump(flow->stack, flow->code, target, flow->block);
		break;
	case BLOCK_KERNEL_ENTRY:
		call_stack_push(flow->stack, flow->address + from->size, CALLER_IN_SYSCALL);
		go_to(flow, target);
		break;
	case BLOCK_KERNEL_EXIT:
		if (is_kernel_address(target))
			take_return(flow, target);
		else
			resume(flow, target);
		break;
	default:
		report_gap(flow, GAP_MISMATCH);
	}
}

// The next step that is not a time. Timing packets may come between the two packets of one event.
static const struct trace_step *peek_past_times(struct flow *flow)
{
	const struct trace_step *step;

	while ((step = step_queue_peek(&flow->steps, 0)) && step->kind == STEP_TIME) {
		flow->now_ns = MAX(flow->now_ns, step->value);
		flow->steps.head++;
	}
	return step;
}

// The processor may hold back a target until it has filled the packet of the conditional branches after it.
static void take_next_target(struct flow *flow)
{
	const struct trace_step *step = peek_past_times(flow);

	if (step && step->kind == STEP_TARGET) {
		flow->steps.head++;
		take_target(flow, step->value);
	} else {
		report_gap(flow, GAP_MISMATCH);
	}
}

// Goes through the next branch that the trace tells of.
static inline void take_traced_branch(struct flow *flow)
{
	if (!follow_direct_branches(flow, 0))
		return;

	enum block_end end = flow->block->end;

	if (flow->block->change == STACK_SWITCHED && !is_kernel_address(flow->address))
		call_stack_forget(flow->stack);
	if (!flow->branch_count || end > BLOCK_RETURN) {
		take_next_target(flow);
		return;
	}

	bool taken = flow->branches >> --flow->branch_count & 1;

	if (end == BLOCK_CONDITIONAL)
		go_to_successor(flow, taken);
	else if (taken && flow->return_count)
		take_return(flow, take_expected_return(flow));
	else if (taken && flow->has_gaps)
		lose_track(flow); // Its call was in a gap that has been reported.
	else
		report_gap(flow, GAP_MISMATCH);
}

const struct trace_step *flow_stop_point(struct flow *flow)
{
	for (;;) {
		while (flow->branch_count)
			take_traced_branch(flow);

		const struct trace_step *step = step_queue_peek(&flow->steps, 0);

		if (!step || step->kind > STEP_TARGET)
			return step;
		if (flow->state != FLOW_RUNNING) {
			flow->steps.head++;
			if (flow->state == FLOW_PAUSED)
				report_gap(flow, GAP_MISMATCH);
		} else if (step->kind == STEP_BRANCHES) {
			flow->branches = step->value;
			flow->branch_count = step->count;
			flow->steps.head++;
		} else {
			take_traced_branch(flow);
		}
	}
}

bool flow_arrive(struct flow *flow, uint64_t address)
{
	if (flow->state == FLOW_RUNNING && flow->address == address)
		return true;
	if (flow->state != FLOW_RUNNING || !follow_direct_branches(flow, address))
		return false;
	return address - flow->address < flow->block->size || report_gap(flow, GAP_MISMATCH);
}

// The rest of an interrupted block resumes as a block of its own. It must inherit the stack change, as an
// interrupt may fall between longjmp's load of the stack pointer and its jump.
static void split_block(struct flow *flow, uint64_t address)
{
	if (!flow->block || !flow->block->change)
		return;

	struct block *rest = code_block(flow->code, flow->stack->pid, address, &flow->mapped);

	if (rest)
		rest->change = flow->block->change;
}

static void take_interrupt(struct flow *flow, uint64_t address)
{
	if (flow_arrive(flow, address))
		split_block(flow, address);
	else
		resume(flow, address);

	const struct trace_step *next = peek_past_times(flow);

	if (flow->state != FLOW_RUNNING)
		return;
	call_stack_push(flow->stack, address, CALLER_INTERRUPTED);
	flow->state = FLOW_PAUSED;
	if (!next || (next->kind != STEP_TARGET && next->kind != STEP_DISABLE))
		return;
	flow->steps.head++;
	if (next->kind == STEP_DISABLE)
		return;
	// An interrupt whose target is in user mode is the abort of a TSX transaction.
	if (!is_kernel_address(next->value))
		call_stack_forget(flow->stack);
	flow->state = FLOW_RUNNING;
	flow->address = next->value;
	flow->block = NULL;
}

static void take_pause(struct flow *flow, uint64_t destination)
{
	bool is_filtered = destination && !is_kernel_address(destination);

	if (flow->state == FLOW_RUNNING && !is_filtered && follow_direct_branches(flow, 0) &&
	    flow->block->end == BLOCK_KERNEL_ENTRY)
		call_stack_push(flow->stack, flow->address + flow->block->size, CALLER_IN_SYSCALL);
	else
		call_stack_forget(flow->stack);
	if (flow->state == FLOW_RUNNING)
		flow->state = FLOW_PAUSED;
}

static void take_enable(struct flow *flow, uint64_t address)
{
	// Some processors give their position just before they enable tracing there.
	if (flow->state == FLOW_RUNNING && flow->address == address)
		return;
	if (flow->state == FLOW_RUNNING)
		report_gap(flow, GAP_MISMATCH);
	resume(flow, address);
}

void flow_take(struct flow *flow)
{
	struct trace_step step = flow->steps.steps.items[flow->steps.head++];

	flow->stop_has_sample = false;
	switch (step.kind) {
	case STEP_TIME:
		set_time(flow, step.value);
		break;
	case STEP_INTERRUPT:
		take_interrupt(flow, step.value);
		break;
	case STEP_DISABLE:
		take_pause(flow, step.value);
		break;
	case STEP_ENABLE:
		take_enable(flow, step.value);
		break;
	case STEP_POSITION:
		if (!flow_arrive(flow, step.value))
			resume(flow, step.value);
		break;
	default:
		report_gap(flow, step.value);
	}
}

#endif
