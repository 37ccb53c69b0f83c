// The encodings are those of the Arm Architecture Reference Manual, part C4.
#include "binary/arch/arm64_code.h"

enum {
	SP = 31,
	FIRST_VECTOR = 32,
	// The two bits that say how an access uses its base.
	MODE_POST_INDEX = 1,
	MODE_REGISTER = 2,
	MODE_PRE_INDEX = 3,
};

static void set_offset(struct arm64_access *access, int64_t offset, unsigned mode)
{
	access->offset = mode == MODE_POST_INDEX ? 0 : offset;
	access->base_change = mode == MODE_POST_INDEX || mode == MODE_PRE_INDEX ? offset : 0;
}

static void decode_pair(uint32_t instruction, bool is_vector, struct arm64_access *access)
{
	unsigned size = arm64_field(instruction, 30, 2);

	access->is_load = arm64_field(instruction, 22, 1);
	access->count = 2;
	access->bytes_each = 4U << (is_vector ? size : size / 2);
	access->registers[1] = arm64_field(instruction, 10, 5) + is_vector * FIRST_VECTOR;
	set_offset(access, arm64_signed_field(instruction, 15, 7) * access->bytes_each,
		   arm64_field(instruction, 23, 2));
}

static bool decode_single(uint32_t instruction, bool is_vector, struct arm64_access *access)
{
	unsigned operation = arm64_field(instruction, 22, 2), mode = arm64_field(instruction, 10, 2);

	access->is_load = is_vector ? operation & 1 : operation;
	access->count = 1;
	access->bytes_each = is_vector && operation > 1 ? 16 : 1U << arm64_field(instruction, 30, 2);
	if (arm64_field(instruction, 24, 1)) {
		access->offset = (int64_t)arm64_field(instruction, 10, 12) * access->bytes_each;
		return true;
	}
	access->is_indexed = arm64_field(instruction, 21, 1);
	if (!access->is_indexed)
		set_offset(access, arm64_signed_field(instruction, 12, 9), mode);
	return !access->is_indexed || mode == MODE_REGISTER; // The others are atomic operations.
}

bool arm64_decode_access(uint32_t instruction, struct arm64_access *access)
{
	bool is_vector = arm64_field(instruction, 26, 1);

	*access = (struct arm64_access){
		.base = arm64_source(instruction),
		.registers = {arm64_destination(instruction) + is_vector * FIRST_VECTOR}};
	if ((instruction & 0x3a000000) == 0x28000000) {
		decode_pair(instruction, is_vector, access);
		return true;
	}
	return (instruction & 0x3a000000) == 0x38000000 && decode_single(instruction, is_vector, access);
}

bool arm64_accesses(const struct arm64_access *access, unsigned number, int64_t *offset)
{
	for (unsigned i = 0; i < access->count; i++)
		if (access->registers[i] == number) {
			*offset = access->offset + (int64_t)i * access->bytes_each;
			return true;
		}
	return false;
}

bool arm64_derives(uint32_t instruction, unsigned to, unsigned from, int64_t *constant)
{
	return arm64_adds_constant(instruction, constant) && arm64_destination(instruction) == to &&
	       arm64_source(instruction) == from;
}

bool arm64_follow_sp(uint32_t instruction, int64_t *rise)
{
	bool adds_register = (instruction & 0x3fe00000) == 0x0b200000;
	bool masks = (instruction & 0x1f800000) == 0x12000000 && arm64_field(instruction, 29, 2) != 3;
	bool moves_vectors_and_base = (instruction & 0xbe800000) == 0x0c800000;
	struct arm64_access access;
	int64_t constant;

	if (arm64_decode_access(instruction, &access)) {
		*rise += access.base == SP ? access.base_change : 0;
		return true;
	}
	if (arm64_derives(instruction, SP, SP, &constant)) {
		*rise += constant;
		return true;
	}
	if (moves_vectors_and_base)
		return arm64_source(instruction) != SP;
	return arm64_destination(instruction) != SP ||
	       !(adds_register || masks || arm64_adds_constant(instruction, &constant));
}

uint64_t arm64_follow_addresses(struct arm64_addresses *addresses, uint32_t instruction, uint64_t address)
{
	uint64_t source = addresses->in[arm64_source(instruction)], value, loaded = 0;
	uint64_t *destination = &addresses->in[arm64_destination(instruction)];
	enum arm64_flow flow = arm64_flow_of(instruction, address, &value);
	struct arm64_access access;
	int64_t constant;

	if (flow != ARM64_GOES_ON) {
		if (flow != ARM64_BRANCH)
			*addresses = (struct arm64_addresses){0};
	} else if (arm64_forms_address(instruction, address, &value)) {
		*destination = value;
	} else if (arm64_adds_constant(instruction, &constant)) {
		*destination = source ? source + (uint64_t)constant : 0;
	} else if (arm64_decode_access(instruction, &access)) {
		loaded = access.is_load && source ? source + (uint64_t)access.offset : 0;
		if (access.base_change)
			addresses->in[access.base] = 0;
		for (unsigned i = 0; access.is_load && i < access.count; i++)
			if (access.registers[i] < FIRST_VECTOR)
				addresses->in[access.registers[i]] = 0;
	} else {
		*destination = 0;
	}
	addresses->in[SP] = 0;
	return loaded;
}
