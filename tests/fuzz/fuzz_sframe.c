// An .sframe section, looked up at addresses around it.
#include "unwind/apply_rules.h"
#include "unwind/sframe.h"

enum { ABI_OFFSET = 4, ABI_ARM64 = 2, SECTION_ADDRESS = 0x2000, ADDRESS_STEP = 61 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct stack_piece piece = {0, bytes, size};
	struct stack_copy copy = {.pieces = &piece, .piece_count = 1};
	enum architecture architecture = size > ABI_OFFSET && bytes[ABI_OFFSET] == ABI_ARM64
						 ? ARCHITECTURE_ARM64
						 : ARCHITECTURE_X86_64;
	struct registers callee = {.known = all_registers(architecture), .architecture = architecture},
			 caller;
	struct sframe table;
	struct rules rules;

	if (!sframe_open(&table, (struct section){bytes, size, SECTION_ADDRESS}, callee.architecture, NULL))
		return 0;
	for (uint64_t address = 0; address < SECTION_ADDRESS; address += ADDRESS_STEP)
		if (sframe_rules(&table, address, &rules))
			rules_apply(&rules, &callee, &copy, &caller);
	return 0;
}
