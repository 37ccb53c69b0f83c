// Reads calls, jumps and prologues.
#include "base/id_map.h"
#include "base/vector.h"
#include "binary/arch/arm64_stub.h"
#include "unwind/arch/arm64/decode.h"
#include "unwind/arch/arm64/reader.h"

enum {
	// A prologue has under twenty, but compilers move other work in among them.
	PROLOGUE_INSTRUCTIONS_MAX = 64,
	REACHED_INSTRUCTIONS_MAX = 4096, // Bounds one question to well under a millisecond.
	PROBED_BYTES = 65536,            // Stack clash protection takes a large frame this much at a time.
};

bool arm64_follows_call(const struct binary *binary, uint64_t return_address, uint64_t *target)
{
	uint64_t call = return_address - ARM64_INSTRUCTION_BYTES;
	enum arm64_flow flow = arm64_flow_of(arm64_at(binary, call), call, target);

	if (flow != ARM64_CALL || arm64_stub_slot(binary, *target))
		*target = 0;
	return flow == ARM64_CALL || flow == ARM64_INDIRECT_CALL;
}

enum reach arm64_reach(const struct binary *binary, uint64_t start, struct address_range goal)
{
	AUTO(id_map) struct id_map visited = {0};
	AUTO(vector) VECTOR(uint64_t) pending = {0};
	enum reach reach = REACH_NEVER;

	vector_push(&pending, start);
	for (size_t i = 0; i < pending.count; i++) {
		uint64_t address = pending.items[i], target;

		if (address - goal.start < goal.end - goal.start)
			return REACH_SURELY;
		if (visited.count == REACHED_INSTRUCTIONS_MAX)
			return REACH_PERHAPS;
		if (id_map_get(&visited, address))
			continue;
		id_map_set(&visited, address, true);
		enum arm64_flow flow = arm64_flow_of(arm64_at(binary, address), address, &target);

		if (flow == ARM64_JUMP || flow == ARM64_BRANCH)
			vector_push(&pending, target);
		if (flow == ARM64_INDIRECT_JUMP)
			reach = REACH_PERHAPS;
		else if (flow != ARM64_JUMP && flow != ARM64_RETURN && flow != ARM64_TRAP)
			vector_push(&pending, address + ARM64_INSTRUCTION_BYTES);
	}
	return reach;
}

static bool is_short(struct address_range function)
{
	return (function.end - function.start) / ARM64_INSTRUCTION_BYTES <= REACHED_INSTRUCTIONS_MAX;
}

bool arm64_never_returns(const struct binary *binary, struct address_range function)
{
	if (!is_short(function))
		return false;
	for (uint64_t address = function.start, target; is_inside(function, address);
	     address += ARM64_INSTRUCTION_BYTES) {
		enum arm64_flow flow = arm64_flow_of(arm64_at(binary, address), address, &target);

		if (flow == ARM64_RETURN || flow == ARM64_INDIRECT_JUMP ||
		    (flow == ARM64_JUMP && !is_inside(function, target)))
			return false;
	}
	return true;
}

// Whether the instruction adds a constant to SP.
static bool moves_sp(uint32_t instruction, int64_t *distance)
{
	struct arm64_access access;

	if (!arm64_may_write(instruction, ARM64_SP))
		return false;
	if (!arm64_decode_access(instruction, &access))
		return arm64_derives(instruction, ARM64_SP, ARM64_SP, distance);
	*distance = access.base_change;
	return true;
}

struct prologue arm64_read_prologue(const struct binary *binary, uint64_t function_start, uint64_t address)
{
	struct prologue prologue = {0};
	uint64_t next = function_start, target;

	for (int i = 0; i < PROLOGUE_INSTRUCTIONS_MAX && next < address;
	     i++, next += ARM64_INSTRUCTION_BYTES) {
		uint32_t instruction = arm64_at(binary, next);
		struct arm64_access access;
		int64_t distance;

		if (arm64_decode_access(instruction, &access) && !access.is_load && access.base == ARM64_SP &&
		    accesses_word(&access, ARM64_FP, &distance)) {
			prologue.saves_frame_pointer = true;
			prologue.frame_pointer_offset = distance - (int64_t)prologue.frame_bytes;
			prologue.record_offset = prologue.frame_pointer_offset;
		}
		prologue.sets_frame_pointer |=
			prologue.saves_frame_pointer &&
			arm64_derives(instruction, ARM64_FP, ARM64_SP, &distance) &&
			distance - (int64_t)prologue.frame_bytes == prologue.record_offset;
		if (moves_sp(instruction, &distance) && distance <= 0)
			prologue.frame_bytes += (uint64_t)-distance;
		// Before the frame is made, a jump or a return belongs to an early exit.
		else if (arm64_may_write(instruction, ARM64_SP) ||
			 (prologue.frame_bytes && arm64_flow_of(instruction, next, &target) != ARM64_GOES_ON))
			break;
	}
	return prologue;
}

uint64_t arm64_largest_frame_bytes(const struct binary *binary, struct address_range function)
{
	uint64_t total = 0;

	if (!is_short(function))
		return UINT64_MAX;
	for (uint64_t address = function.start; is_inside(function, address);
	     address += ARM64_INSTRUCTION_BYTES) {
		uint32_t instruction = arm64_at(binary, address);
		int64_t distance;

		if (moves_sp(instruction, &distance)) {
			if (distance == -PROBED_BYTES)
				return UINT64_MAX;
			total += distance < 0 ? (uint64_t)-distance : 0;
		} else if (arm64_may_write(instruction, ARM64_SP) &&
			   !arm64_derives(instruction, ARM64_SP, ARM64_FP, &distance)) {
			return UINT64_MAX;
		}
	}
	return total;
}
