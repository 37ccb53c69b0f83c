// Finds a function's code, and hands it to the decoder of the binary's architecture.
#include "runtimes/arch/accessors.h"

#include "base/number.h"

enum { FUNCTION_BYTES_MAX = 1024 };

static struct section find_code(struct binary *binary, const char *name, struct elf_range *extent)
{
	*extent = (struct elf_range){0};
	if (!interpreter_find_symbol(binary, name, false, extent))
		return (struct section){0};
	struct section code = binary_bytes_at_address(binary, extent->start);

	code.address = extent->start;
	code.size = MIN(code.size, MIN(extent->end - extent->start, FUNCTION_BYTES_MAX));
	return code;
}

struct accessor accessor_decode(struct binary *binary, const char *name)
{
	struct elf_range extent;
	struct section code = find_code(binary, name, &extent);

	return binary_architecture(binary) == ARCHITECTURE_ARM64 ? arm64_accessor_decode(code)
								 : x86_accessor_decode(code);
}

uint64_t accessor_tail_call(struct binary *binary, const char *name)
{
	struct elf_range extent;
	struct section code = find_code(binary, name, &extent);

	return binary_architecture(binary) == ARCHITECTURE_ARM64 ? arm64_accessor_tail_call(code, extent)
								 : x86_accessor_tail_call(code, extent);
}
