// Lends the Intel PT decoder what unwind tables know about the bounds of functions.
#include "sources/trace_functions.h"

bool trace_find_function(struct binary *binary, uint64_t address, struct function_extent *function)
{
	(void)binary, (void)address, (void)function;
	return false;
}
