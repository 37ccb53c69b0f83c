// Reads the lockdown mode from securityfs, or finds it by trial where that is not mounted.
#include "os/lockdown.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"

enum { MODES_BYTES_MAX = 256 };

// Opens an event that is never enabled. Returns 0 or the errno.
static int try_perf_event(uint64_t sample_type)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .size = sizeof(attr),
				       .config = PERF_COUNT_SW_DUMMY,
				       .sample_type = sample_type,
				       .sample_regs_intr = 1,
				       .disabled = true,
				       .exclude_kernel = true};
	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? errno : 0;
}

static bool is_locked_down(void)
{
	AUTO_FREE char *modes = file_read_path("/sys/kernel/security/lockdown", MODES_BYTES_MAX, NULL, NULL);

	if (modes)
		return strstr(modes, "[confidentiality]");
	// Only lockdown refuses an interrupt's registers to someone who may use perf events.
	return try_perf_event(PERF_SAMPLE_REGS_INTR) == EPERM && try_perf_event(0) == 0;
}

bool lockdown_allows(const char *what, struct error *err)
{
	return !is_locked_down() ||
	       fail(err,
		    "the kernel is in lockdown=confidentiality, which forbids %s even to root; boot with "
		    "lockdown=integrity",
		    what);
}
