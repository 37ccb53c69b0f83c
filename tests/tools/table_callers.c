// For each code address that a binary's tables cover, prints the caller's SP, IP and FP on a made-up stack.
#include <fcntl.h>
#include <inttypes.h>

#include "unwind/apply_rules.h"
#include "unwind/rule_cache.h"

enum { WORDS = 8192, REGISTER_GAP = 1024 };

static void print_caller(const struct cached_rule *cached_rule, uint64_t address, struct stack_copy *copy)
{
	struct registers callee = {0}, caller;

	for (unsigned number = 0; number < REGISTER_IP; number++)
		register_set(&callee, number, (number + 1) * REGISTER_GAP);
	register_set(&callee, REGISTER_IP, address);
	if (cached_rule->is_from_table && cached_rule->rules &&
	    rules_apply(cached_rule->rules, &callee, copy, &caller))
		printf("%" PRIx64 " %" PRIx64 ",%" PRIx64 ",%" PRIx64 "\n", address,
		       caller.value[REGISTER_SP], caller.value[REGISTER_IP], caller.value[REGISTER_FP]);
}

int main(int argc, char **argv)
{
	static uint64_t words[WORDS];
	AUTO(binary)
	struct binary *binary = binary_new(argv[argc - 1], NULL, (struct binary_home){AT_FDCWD, NULL});
	struct stack_piece piece = {0, (const uint8_t *)words, sizeof(words)};
	struct stack_copy copy = {.pieces = &piece, .piece_count = 1};
	uint64_t offset;

	if (!binary_load(binary))
		return 1;
	struct section code = binary_section(binary, ".text");

	for (size_t i = 0; i < WORDS; i++)
		words[i] = (i + WORDS / 2) % WORDS * sizeof(*words);
	for (uint64_t address = code.address; address < code.address + code.size; address++)
		if (binary_address_to_offset(binary, address, &offset))
			print_caller(rule_cache_find(rule_cache_of(binary, CALL_GRAPH_AUTO), offset, false),
				     address, &copy);
	return 0;
}
