// An .sframe section, looked up at addresses around it.
#include "unwind/apply_rules.h"
#include "unwind/sframe.h"

enum { SECTION_ADDRESS = 0x2000, ADDRESS_STEP = 61 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct stack_piece piece = {0, bytes, size};
	struct stack_copy copy = {.pieces = &piece, .piece_count = 1};
	struct registers callee = {.known = all_registers(ARCHITECTURE_X86_64)}, caller;
	struct sframe table;
	struct rules rules;

	if (!sframe_open(&table, (struct section){bytes, size, SECTION_ADDRESS}, NULL))
		return 0;
	for (uint64_t address = 0; address < SECTION_ADDRESS; address += ADDRESS_STEP)
		if (sframe_rules(&table, address, &rules))
			rules_apply(&rules, &callee, &copy, &caller);
	return 0;
}
