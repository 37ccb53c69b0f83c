// Reads the code at and before a frame's IP.
#include "unwind/call_site.h"

#include "unwind/arch/code_reader.h"

struct site site_of(const struct walk_frame *frame)
{
	struct site site = {frame->mapping->binary, 0};
	uint64_t inside = mapping_file_offset(frame->mapping, frame->ip) - frame->is_caller;

	if (!site.binary || frame->cached_rule->kind >= CACHED_RULE_NO_BINARY ||
	    !binary_offset_to_address(site.binary, inside, &site.address))
		return (struct site){0};
	site.address += frame->is_caller;
	return site;
}

struct site site_called_by(const struct walk_frame *caller)
{
	struct site site = site_of(caller);
	uint64_t target;

	if (!site.binary || caller->cached_rule->is_not_called ||
	    !code_reader_of(site.binary)->follows_call(site.binary, site.address, &target) || !target)
		return (struct site){0};
	return (struct site){site.binary, target};
}

uint64_t site_called_address(const struct walk_frame *caller)
{
	struct site callee = site_called_by(caller);

	return callee.binary ? caller->ip - site_of(caller).address + callee.address : 0;
}

bool site_function(const struct walk_frame *frame, struct address_range *function)
{
	struct site site = site_of(frame);

	return site.binary && unwind_function_range(site.binary, site.address - frame->is_caller,
						    &function->start, &function->end);
}

bool site_is_in_fragment(const struct walk_frame *frame)
{
	struct address_range function;

	return site_function(frame, &function) &&
	       tables_starts_inside_frame(frame->mapping->binary, function.start);
}

enum reach site_call_reaches(const struct walk_frame *caller, const struct walk_frame *frame)
{
	struct site callee = caller->is_caller ? site_called_by(caller) : (struct site){0},
		    here = site_of(frame);
	struct address_range goal = {0};

	// An exception may lead to a fragment that no jump does.
	if (!callee.binary || (here.binary == callee.binary && site_is_in_fragment(frame)))
		return REACH_PERHAPS;
	if (here.binary == callee.binary && !site_function(frame, &goal))
		goal = (struct address_range){here.address, here.address + 1};
	return tables_reach(callee.binary, callee.address, goal);
}

bool site_calls_function(const struct walk_frame *caller, const struct walk_frame *frame)
{
	struct site callee = site_called_by(caller);
	struct address_range function;

	return callee.binary == frame->mapping->binary && site_function(frame, &function) &&
	       callee.address == function.start;
}
