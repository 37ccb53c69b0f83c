// Builds a raw stack from a sample's callchain, registers, stack copy and last branch records.
#include "perfabi/sample_stack.h"

#include "base/number.h"
#include "perfabi/arch/sample_registers.h"

static bool is_marker(uint64_t address)
{
	return address >= (uint64_t)PERF_CONTEXT_MAX;
}

static bool in_user_mode(const struct perf_record *sample)
{
	unsigned mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

// Each marker gives the context of the addresses after it. Those of guests and hypervisors are left out.
static void split_chain(const struct perf_record *sample, struct raw_stack *raw)
{
	const uint64_t *next = sample->chain, *end = next + sample->chain_count;
	uint64_t context = in_user_mode(sample) ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;

	while (next < end) {
		const uint64_t *first = next;

		if (is_marker(*next)) {
			context = *next++;
			// A cookie is opaque, and may look like a marker.
			if (context == CONTEXT_USER_DEFERRED && next < end)
				raw->cookie = *next++;
			continue;
		}
		while (next < end && !is_marker(*next))
			next++;
		if (context == (uint64_t)PERF_CONTEXT_KERNEL && !raw->kernel_count) {
			raw->kernel = first;
			raw->kernel_count = next - first;
		} else if (context == (uint64_t)PERF_CONTEXT_USER && !raw->user_count) {
			raw->user = first;
			raw->user_count = next - first;
		}
	}
}

static void read_copy(const struct perf_record *sample, struct sample_stack *stack)
{
	struct raw_stack *raw = &stack->raw;

	raw->registers.architecture = sample->registers_abi == PERF_SAMPLE_REGS_ABI_32
					      ? architecture_narrowed(sample->machine)
					      : sample->machine;
	sample_registers_read(sample->registers, sample->attr->sample_regs_user, &raw->registers);
	if (!sample->stack.size || !register_is_known(&raw->registers, REGISTER_SP))
		return;
	stack->piece = (struct stack_piece){raw->registers.value[REGISTER_SP], sample->stack.bytes,
					    sample->stack.size};
	raw->pieces = &stack->piece;
	raw->piece_count = 1;
	raw->copy_is_cut = sample->stack_is_full;
}

// In call-stack mode, the branches are the calls that have not returned.
static void read_lbr(const struct perf_record *sample, struct sample_stack *stack)
{
	struct raw_stack *raw = &stack->raw;
	struct cursor in = sample->branches;
	struct perf_branch_entry call;
	uint32_t count = 1;

	cursor_read(&in, &call, sizeof(call));
	if (raw->user_count)
		stack->addresses[0] = raw->user[0];
	else if (register_is_known(&raw->registers, REGISTER_IP))
		stack->addresses[0] = raw->registers.value[REGISTER_IP];
	else
		stack->addresses[0] = in_user_mode(sample) ? sample->ip : call.to;
	// Chains hold return addresses, and look-ups subtract 1. LBR gives the call's own address, so add 1.
	for (; !in.failed && call.from && count <= LBR_DEPTH_MAX; cursor_read(&in, &call, sizeof(call)))
		stack->addresses[count++] = call.from + 1;
	raw->user = stack->addresses;
	raw->user_count = count;
	raw->origin = CHAIN_LBR;
}

static void add_own_address(const struct perf_record *sample, struct sample_stack *stack)
{
	struct raw_stack *raw = &stack->raw;
	uint64_t *address = &stack->addresses[LBR_DEPTH_MAX];

	if (!in_user_mode(sample)) {
		if (raw->kernel_count || raw->user_count > LBR_DEPTH_MAX)
			return;
		raw->kernel = address;
		raw->kernel_count = 1;
	} else {
		if (raw->user_count || raw->piece_count || raw->cookie)
			return;
		raw->user = address;
		raw->user_count = 1;
		raw->chain_end = WALK_NO_USER_STACK;
	}
	*address = sample->ip;
}

// The kernel gives a thread without user memory neither registers nor a user chain.
static bool lacks_user_side(const struct perf_record *sample, const struct raw_stack *raw)
{
	const struct perf_event_attr *attr = sample->attr;

	if (in_user_mode(sample) || raw->user_count || raw->cookie)
		return false;
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		return sample->registers_abi == PERF_SAMPLE_REGS_ABI_NONE;
	return sample->chain_count && !attr->exclude_callchain_user &&
	       raw->kernel_count < (attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH);
}

void sample_stack_read(const struct perf_record *sample, struct sample_stack *stack)
{
	stack->raw = (struct raw_stack){.trace = sample->aux.size ? sample->aux.bytes : NULL,
					.trace_size = sample->aux.size};
	if (sample->chain_count)
		split_chain(sample, &stack->raw);
	if (sample->registers.size)
		read_copy(sample, stack);
	if (sample->branches.size && (sample->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		read_lbr(sample, stack);
	stack->raw.kernel_only = lacks_user_side(sample, &stack->raw);
	if (sample->attr->sample_type & PERF_SAMPLE_IP)
		add_own_address(sample, stack);
}

bool sample_stack_read_deferred(const struct perf_record *record, struct sample_stack *stack)
{
	struct cursor in = record->body;
	uint64_t cookie = cursor_u64(&in), count = cursor_u64(&in);

	// In a proposed extension, this bit marks entries of build IDs and offsets, which dwell cannot read.
	if ((record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) || in.failed || !cookie ||
	    count > cursor_left(&in) / sizeof(uint64_t))
		return false;
	stack->raw = (struct raw_stack){
		.cookie = cookie, .user = cursor_take(&in, count * sizeof(uint64_t)), .user_count = count};
	return true;
}
