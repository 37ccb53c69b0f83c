// Writes a call's name, arguments and result.
#include "analysis/call_text.h"

#include <inttypes.h>

enum { ERRNO_MAX = 4095 };

static char *result_text(const struct call *call)
{
	if (call->flags & SPAN_UNFINISHED)
		return copy_string("? (unfinished)");
	if (call->result == RESULT_UNKNOWN)
		return copy_string("?");

	const char *error =
		call->result < 0 && call->result >= -ERRNO_MAX ? strerrorname_np((int)-call->result) : NULL;
	return error ? format_string("-1 %s", error) : format_string("%" PRId64, call->result);
}

char *call_text(const struct catalog *catalog, const struct call *call)
{
	AUTO_FREE char *result = result_text(call);

	return format_string("%s(%s) = %s%s", catalog_text(catalog, call->syscall),
			     catalog_text(catalog, call->arguments), result,
			     call->flags & SPAN_BEGAN_EARLIER ? " (began earlier)" : "");
}
