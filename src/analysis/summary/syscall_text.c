// Writes a call's name, arguments and result.
#include "analysis/summary/syscall_text.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"

enum {
	ERRNO_MAX = 4095,
	FIRST_RESTART_ERRNO = 512,
};

bool syscall_has_result(const struct slow_syscall *call)
{
	return !(call->flags & INTERVAL_UNFINISHED) && call->result != RESULT_UNKNOWN;
}

int syscall_errno(const struct slow_syscall *call)
{
	return syscall_has_result(call) && call->result < 0 && call->result >= -ERRNO_MAX ? (int)-call->result
											  : 0;
}

const char *syscall_error_name(const struct slow_syscall *call)
{
	// The program never sees these: the kernel restarts the call, or turns them into EINTR.
	static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
					       "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
	int number = syscall_errno(call);
	unsigned restart = number - FIRST_RESTART_ERRNO;

	return restart < COUNT_OF(restarts) ? restarts[restart] : number ? strerrorname_np(number) : NULL;
}

char *syscall_result_text(const struct catalog *catalog, const struct slow_syscall *call)
{
	const char *syscall = catalog_text(catalog, call->syscall);

	if (!syscall_has_result(call))
		return copy_string("?");
	if (syscall_error_name(call))
		return format_string("-1 %s", syscall_error_name(call));
	if (starts_with(syscall, "mmap") || strcmp(syscall, "mremap") == 0 || strcmp(syscall, "brk") == 0)
		return format_string("%#" PRIx64, call->result);
	return format_string("%" PRId64, call->result);
}

char *syscall_text(const struct catalog *catalog, const struct slow_syscall *call)
{
	AUTO_FREE char *result = syscall_result_text(catalog, call);

	return format_string("%s(%s) = %s%s%s", catalog_text(catalog, call->syscall),
			     catalog_text(catalog, call->arguments), result,
			     call->flags & INTERVAL_UNFINISHED ? " (unfinished)" : "",
			     call->flags & INTERVAL_BEGAN_EARLIER ? " (began earlier)" : "");
}
