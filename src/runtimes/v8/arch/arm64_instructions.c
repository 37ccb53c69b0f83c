// V8 saves and restores FP and the link register together, unless it only makes a call without a frame.
#include "runtimes/v8/arch/arm64_instructions.h"

#include "binary/arch/arm64_code.h"
#include "model/arch/registers.h"
#include "runtimes/v8/arch/machine_code.h"

enum {
	PATH_INSTRUCTIONS_MAX = 512,
	BRANCHES_MAX = 64,
	// Before the link register, code restores at most the other registers, two at a time.
	RESTORING_INSTRUCTIONS_MAX = 32,
	PROLOGUE_INSTRUCTIONS_MAX = 32,
};

// 0, which is a trap, where it cannot be read.
static uint32_t fetch(struct v8_heap *heap, uint64_t address)
{
	uint32_t instruction;

	v8_read(heap, address, &instruction, sizeof(instruction));
	return instruction;
}

static enum arm64_flow flow_at(struct v8_heap *heap, uint64_t address)
{
	uint64_t target;

	return arm64_flow_of(fetch(heap, address), address, &target);
}

static bool is_call(enum arm64_flow flow)
{
	return flow == ARM64_CALL || flow == ARM64_INDIRECT_CALL;
}

bool v8_arm64_follows_call(struct v8_heap *heap, uint64_t address)
{
	return address % ARM64_INSTRUCTION_BYTES == 0 &&
	       is_call(flow_at(heap, address - ARM64_INSTRUCTION_BYTES));
}

bool v8_arm64_is_return(struct v8_heap *heap, uint64_t address)
{
	return flow_at(heap, address) == ARM64_RETURN;
}

// `add xN, xN, wM, uxtw #2` comes before the jump into a switch's table of jumps, which follows.
static bool is_switch(struct v8_heap *heap, uint64_t address)
{
	return (fetch(heap, address - ARM64_INSTRUCTION_BYTES) & 0xffe0e000) == 0x8b204000;
}

// What an instruction tells by its use of FP and the link register, or V8_EXIT_UNCLEAR.
static enum v8_exit_kind judge_access(uint32_t instruction, bool has_called, int64_t *link_offset)
{
	struct arm64_access access;
	int64_t offset;

	if (arm64_derives(instruction, ARM64_FP, ARM64_SP, &offset))
		return has_called ? V8_EXIT_CALLS : V8_EXIT_MAKES_FRAME;
	if (!arm64_decode_access(instruction, &access) || !arm64_accesses(&access, ARM64_LINK, link_offset))
		return V8_EXIT_UNCLEAR;
	if (access.is_load && arm64_accesses(&access, ARM64_FP, &offset))
		return V8_EXIT_REMOVES_FRAME;
	if (access.base != ARM64_SP)
		return V8_EXIT_UNCLEAR;
	if (access.is_load)
		return V8_EXIT_RESTORES_LINK;
	return has_called ? V8_EXIT_CALLS : V8_EXIT_MAKES_FRAME;
}

// A place in the code, and what has become of SP on the way there.
struct position {
	uint64_t address;
	struct v8_exit exit;
};

// A search takes no branch at first, and comes back to them from a trap or a loop.
struct search {
	struct position at;
	unsigned branch_count;
	struct {
		uint64_t address;
		struct position target; // Its address is 0 once it has been tried.
	} branches[BRANCHES_MAX];
};

// False for a branch that the search has passed before.
static bool pass_branch(struct search *search, uint64_t address, uint64_t target)
{
	for (unsigned i = 0; i < search->branch_count; i++)
		if (search->branches[i].address == address)
			return false;
	if (search->branch_count < BRANCHES_MAX) {
		search->branches[search->branch_count].address = address;
		search->branches[search->branch_count++].target = (struct position){target, search->at.exit};
	}
	return true;
}

static bool take_last_branch(struct search *search)
{
	for (unsigned i = search->branch_count; i--;)
		if (search->branches[i].target.address) {
			search->at = search->branches[i].target;
			search->branches[i].target.address = 0;
			return true;
		}
	return false;
}

// Passes one instruction, and sets the exit's kind if that tells it. Returns how it goes on.
static enum arm64_flow advance(struct v8_heap *heap, struct position *at, bool has_called, uint64_t *target)
{
	uint32_t instruction = fetch(heap, at->address);
	enum arm64_flow flow = arm64_flow_of(instruction, at->address, target);
	int64_t link_offset = 0;

	at->exit.kind = judge_access(instruction, has_called, &link_offset);
	at->exit.link_slot = at->exit.rise + link_offset;
	at->exit.knows_sp &= arm64_follow_sp(instruction, &at->exit.rise);
	if (flow == ARM64_RETURN)
		at->exit.kind = V8_EXIT_RETURNS;
	else if (flow == ARM64_INDIRECT_JUMP && !is_switch(heap, at->address))
		at->exit.kind = V8_EXIT_JUMPS;
	at->address = flow == ARM64_JUMP ? *target : at->address + ARM64_INSTRUCTION_BYTES;
	return flow;
}

static struct v8_exit find_exit_after_call(struct v8_heap *heap, struct position at)
{
	uint64_t target;

	for (unsigned count = 0; count < RESTORING_INSTRUCTIONS_MAX && !at.exit.kind; count++)
		if (advance(heap, &at, true, &target) != ARM64_GOES_ON)
			break;
	if (at.exit.kind != V8_EXIT_RESTORES_LINK && at.exit.kind != V8_EXIT_REMOVES_FRAME)
		at.exit.kind = V8_EXIT_CALLS;
	return at.exit;
}

struct v8_exit v8_arm64_find_exit(struct v8_heap *heap, uint64_t address, bool is_return_address)
{
	struct search search = {.at = {address, {.knows_sp = true}}};
	bool has_met_call = false;

	if (is_return_address)
		return find_exit_after_call(heap, search.at);
	for (unsigned count = 0; count < PATH_INSTRUCTIONS_MAX; count++) {
		uint64_t here = search.at.address, target;
		enum arm64_flow flow = advance(heap, &search.at, false, &target);

		if (search.at.exit.kind)
			return search.at.exit;
		// A call that does not return tells little, as code aborts without making a frame.
		if (is_call(flow) && flow_at(heap, search.at.address) != ARM64_TRAP)
			return find_exit_after_call(heap, search.at);
		has_met_call |= is_call(flow);
		if ((flow == ARM64_TRAP || (flow == ARM64_BRANCH && !pass_branch(&search, here, target))) &&
		    !take_last_branch(&search))
			break;
	}
	return (struct v8_exit){.kind = has_met_call ? V8_EXIT_CALLS : V8_EXIT_UNCLEAR};
}

bool v8_arm64_find_native_frame(struct v8_heap *heap, uint64_t start, uint64_t ip,
				struct v8_native_frame *frame)
{
	int64_t rise = 0, fp_slot = 0, link_slot = 0, offset;
	struct arm64_access access;
	uint64_t address = start, target;

	for (unsigned count = 0; count < PROLOGUE_INSTRUCTIONS_MAX && address != ip; count++) {
		uint32_t instruction = fetch(heap, address);

		if (arm64_derives(instruction, ARM64_FP, ARM64_SP, &offset)) {
			int64_t fp = rise + offset;

			*frame = (struct v8_native_frame){fp_slot - fp, link_slot - fp, -fp};
			return fp_slot && link_slot;
		}
		if (arm64_decode_access(instruction, &access) && !access.is_load && access.base == ARM64_SP) {
			if (arm64_accesses(&access, ARM64_FP, &offset))
				fp_slot = rise + offset;
			if (arm64_accesses(&access, ARM64_LINK, &offset))
				link_slot = rise + offset;
		}
		if (!arm64_follow_sp(instruction, &rise))
			break;
		address = arm64_flow_of(instruction, address, &target) == ARM64_JUMP
				  ? target
				  : address + ARM64_INSTRUCTION_BYTES;
	}
	return false;
}

size_t v8_arm64_find_prologue(const uint8_t *code, size_t size)
{
	struct section rest = {.bytes = code, .size = size};
	uint64_t offset;
	int64_t unused;

	for (uint32_t instruction; arm64_take(&rest, &instruction, &offset);)
		if (arm64_derives(instruction, ARM64_FP, ARM64_SP, &unused))
			return offset;
	return size;
}

static bool find_loaded_address(const uint8_t *code, size_t size, uint64_t address, uint64_t *loaded)
{
	struct section rest = {.bytes = code, .size = size, .address = address};
	struct arm64_addresses addresses = {0};

	*loaded = 0;
	for (uint32_t instruction; !*loaded && arm64_take(&rest, &instruction, &address);)
		*loaded = arm64_follow_addresses(&addresses, instruction, address);
	return *loaded;
}

const struct v8_machine_code v8_arm64_code = {
	.closure_register = V8_ARM64_CLOSURE_REGISTER,
	.builtin_alignment = 32,
	.address_bits = 48,
	.find_prologue = v8_arm64_find_prologue,
	.find_loaded_address = find_loaded_address,
};
