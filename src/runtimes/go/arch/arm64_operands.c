// Looks for the addresses that arm64 code forms with adrp.
#include "binary/arch/arm64_code.h"
#include "runtimes/go/arch/operands.h"

// The address that the next load of words from a variable reads, or 0 at the code's end.
static uint64_t next_load(struct section *code, struct arm64_addresses *addresses, unsigned *words)
{
	struct arm64_access access;
	uint64_t address;

	for (uint32_t instruction; arm64_take(code, &instruction, &address);) {
		uint64_t loaded = arm64_follow_addresses(addresses, instruction, address);

		if (loaded && arm64_decode_access(instruction, &access) &&
		    access.bytes_each == sizeof(uint64_t)) {
			*words = access.count;
			return loaded;
		}
	}
	return 0;
}

static bool loads(struct section code, uint64_t wanted)
{
	struct arm64_addresses addresses = {0};
	unsigned words;

	for (uint64_t loaded; (loaded = next_load(&code, &addresses, &words));)
		if (loaded == wanted)
			return true;
	return false;
}

static uint64_t loaded_slice(struct section code)
{
	struct arm64_addresses addresses = {0};
	struct section rest = code;
	uint64_t found = 0;
	unsigned words;

	for (uint64_t loaded; (loaded = next_load(&rest, &addresses, &words));) {
		if (loaded == found || (words == 1 && !loads(code, loaded + sizeof(uint64_t))))
			continue;
		if (found)
			return 0;
		found = loaded;
	}
	return found;
}

static uint64_t first_argument(struct section code)
{
	struct arm64_addresses addresses = {0};
	uint64_t address, target;

	for (uint32_t instruction; arm64_take(&code, &instruction, &address);) {
		if (addresses.in[0] && arm64_flow_of(instruction, address, &target) == ARM64_CALL)
			return addresses.in[0];
		arm64_follow_addresses(&addresses, instruction, address);
	}
	return 0;
}

const struct go_operand_finder go_arm64_operands = {loaded_slice, first_argument};
