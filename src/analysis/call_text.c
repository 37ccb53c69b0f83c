// Writes a call's name, arguments and result.
#include "analysis/call_text.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"

enum {
	ERRNO_MAX = 4095,
	FIRST_RESTART_ERRNO = 512,
};

bool call_has_result(const struct call *call)
{
	return !(call->flags & SPAN_UNFINISHED) && call->result != RESULT_UNKNOWN;
}

int call_errno(const struct call *call)
{
	return call_has_result(call) && call->result < 0 && call->result >= -ERRNO_MAX ? (int)-call->result
										       : 0;
}

const char *call_error_name(const struct call *call)
{
	// The program never sees these: the kernel restarts the call, or turns them into EINTR.
	static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
					       "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
	int number = call_errno(call);
	unsigned restart = number - FIRST_RESTART_ERRNO;

	return restart < COUNT_OF(restarts) ? restarts[restart] : number ? strerrorname_np(number) : NULL;
}

char *call_result_text(const struct catalog *catalog, const struct call *call)
{
	const char *syscall = catalog_text(catalog, call->syscall);

	if (!call_has_result(call))
		return copy_string("?");
	if (call_error_name(call))
		return format_string("-1 %s", call_error_name(call));
	if (starts_with(syscall, "mmap") || strcmp(syscall, "mremap") == 0 || strcmp(syscall, "brk") == 0)
		return format_string("%#" PRIx64, call->result);
	return format_string("%" PRId64, call->result);
}

char *call_text(const struct catalog *catalog, const struct call *call)
{
	AUTO_FREE char *result = call_result_text(catalog, call);

	return format_string("%s(%s) = %s%s%s", catalog_text(catalog, call->syscall),
			     catalog_text(catalog, call->arguments), result,
			     call->flags & SPAN_UNFINISHED ? " (unfinished)" : "",
			     call->flags & SPAN_BEGAN_EARLIER ? " (began earlier)" : "");
}
