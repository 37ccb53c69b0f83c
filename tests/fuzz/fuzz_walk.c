// A whole ELF file, walked from addresses in its code over a stack that is full of such addresses.
#include <fcntl.h>

#include "base/number.h"
#include "unwind/callchain.h"

enum { LOAD_ADDRESS = 0x400000, STACK_ADDRESS = 0x7000000, STACK_WORDS = 48, WALKS = 24 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(binary)
	struct binary *binary = binary_new("/nonexistent", NULL, (struct binary_home){AT_FDCWD, NULL});
	uint64_t words[STACK_WORDS], entry_offset = 0, address;

	if (!binary_load_bytes(binary, bytes, size, NULL))
		return 0;
	AUTO(walker) struct walker *walker = walker_new(CALL_GRAPH_AUTO);
	struct mapping mapping = {.start = LOAD_ADDRESS, .end = LOAD_ADDRESS + size, .binary = binary};
	struct address_space space = {&mapping, 1};
	struct stack_piece piece = {STACK_ADDRESS, (const uint8_t *)words, sizeof(words)};

	binary_address_to_offset(binary, binary_entry_address(binary), &entry_offset);
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = i % 4 == 2 ? STACK_ADDRESS + (i + 4) * 8
				      : LOAD_ADDRESS + entry_offset + bytes[size - 1 - i];
	for (unsigned i = 0; i < WALKS; i++) {
		struct raw_stack stack = {
			.pieces = &piece, .piece_count = 1, .user = words, .user_count = 4, .origin = i % 3};

		stack.registers.architecture = binary_architecture(binary);
		if (i % 4 == 1)
			register_set(&stack.registers, REGISTER_LINK, words[i + 2]);
		register_set(&stack.registers, REGISTER_IP, words[i]);
		register_set(&stack.registers, REGISTER_SP, STACK_ADDRESS);
		if (i % 2)
			register_set(&stack.registers, REGISTER_FP, STACK_ADDRESS + 16);
		chain_walk(walker, space, &stack, i & 4);
	}
	address_space_find_data(space, LOAD_ADDRESS + size, &address);
	return 0;
}
