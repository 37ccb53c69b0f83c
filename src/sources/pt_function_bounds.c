// Lends the Intel PT decoder what unwind tables know about functions.
#include "sources/pt_function_bounds.h"

#include "unwind/rule_cache.h"

bool trace_find_function(struct binary *binary, uint64_t address, struct function_extent *function)
{
	uint64_t file_offset;

	*function = (struct function_extent){.start = address, .end = address};
	if (!binary_address_to_offset(binary, address, &file_offset))
		return false;
	function->is_root =
		rule_cache_find(rule_cache_of(binary, CALL_GRAPH_AUTO), file_offset, false)->kind ==
		CACHED_RULE_ROOT;
	return unwind_function_range(binary, address, &function->start, &function->end) || function->is_root;
}
