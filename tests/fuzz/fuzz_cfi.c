// Call frame information: the input is a section, read as each kind, whose rules are then applied.
#include "unwind/apply_rules.h"
#include "unwind/cfi_index.h"
#include "unwind/cfi_program.h"

enum { SECTION_ADDRESS = 0x1000, FUNCTIONS_MAX = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void unwind_at(struct cfi_index *index, uint64_t address)
{
	struct stack_piece piece = {SECTION_ADDRESS, index->section.contents.bytes,
				    index->section.contents.size};
	struct stack_copy copy = {.pieces = &piece, .piece_count = 1};
	struct registers callee = {.architecture = index->section.architecture}, caller;
	struct cfi_function function;
	struct rules rules;

	for (unsigned number = 1; number < REGISTER_COUNT; number++)
		register_set(&callee, number, SECTION_ADDRESS + number);
	if (cfi_index_find(index, address, &function) && cfi_run(&index->section, &function, address, &rules))
		rules_apply(&rules, &callee, &copy, &caller);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	for (unsigned kind = 0; kind < 12; kind++) {
		struct cfi_index index = {.section = {{bytes, size, SECTION_ADDRESS}, kind & 1, kind / 4}};
		struct cfi_function function;
		uint64_t offset = 0;

		if (kind & 2)
			cfi_index_use_header(&index,
					     (struct section){bytes + size / 2, size / 2, SECTION_ADDRESS});
		for (int i = 0; i < FUNCTIONS_MAX && (offset || !i); i++)
			if (cfi_read_function(&index.section, offset, &function, &offset))
				unwind_at(&index, function.range.end - 1);
		cfi_index_free(&index);
	}
	return 0;
}
