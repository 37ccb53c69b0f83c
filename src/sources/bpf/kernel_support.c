// Probes for rights, BTF and the resume hook.
#include "sources/bpf/kernel_support.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "os/lockdown.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

static int log_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	const char *path = secure_getenv("DWELL_BPF_LOG");
	AUTO_FILE FILE *log = path && level != LIBBPF_DEBUG ? fopen(path, "ae") : NULL;

	return log ? vfprintf(log, format, arguments) : 0;
}

static bool has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

// Debian's and Ubuntu's kernels have a level above 2, at which CAP_PERFMON opens no perf event.
static bool is_perfmon_enough(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd >= 0 || errno != EACCES;
}

static bool check_rights(struct error *err)
{
	if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return fail(err, "BPF needs root, or CAP_BPF and CAP_PERFMON; run dwell with sudo");
	if (!has_capability(CAP_SYS_ADMIN) && !is_perfmon_enough())
		return fail(err, "this kernel refuses perf events in spite of CAP_PERFMON; run `sudo sysctl "
				 "kernel.perf_event_paranoid=2`, or give dwell CAP_SYS_ADMIN");
	AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);
	if (map >= 0)
		return true;
	error_set_errno(err, "the bpf system call is refused");
	error_advise(err, "%s",
		     errno == ENOSYS ? "use a kernel with CONFIG_BPF_SYSCALL"
				     : "in a container, start it with --privileged");
	return false;
}

// Looks for its name in the raw BTF, as parsing that takes several times as long.
static bool has_resume_tracepoint(int fd)
{
	static const char name[] = "btf_trace_sched_exit_tp";
	enum { BLOCK_BYTES = 1 << 16 };
	char block[sizeof(name) + BLOCK_BYTES] = {0};
	ssize_t got;

	while ((got = read(fd, block + sizeof(name), BLOCK_BYTES)) > 0) {
		if (memmem(block, sizeof(name) + (size_t)got, name, sizeof(name)))
			return true;
		memmove(block, block + got, sizeof(name));
	}
	return false;
}

bool support_check(bool *needs_probe, struct error *err)
{
	libbpf_set_print(log_message);
	if (!lockdown_allows("tracing with BPF", err) || !check_rights(err))
		return false;
	AUTO_CLOSE int btf = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	if (btf < 0) {
		error_set_errno(err, "BPF needs the kernel's types in " BTF_PATH);
		error_advise(err, "mount sysfs, or use a kernel with CONFIG_DEBUG_INFO_BTF");
		return false;
	}
	*needs_probe = !has_resume_tracepoint(btf);
	return true;
}

char *support_switch_function(struct error *err)
{
	static const char name[] = "finish_task_switch";
	AUTO_FILE FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[512];

	while (symbols && fgets(line, sizeof(line), symbols)) {
		char *symbol = strrchr(line, ' ');

		if (!symbol || !starts_with(++symbol, name) || strstr(symbol, ".cold"))
			continue;
		symbol[strcspn(symbol, "\n")] = '\0';
		if (!symbol[strlen(name)] || symbol[strlen(name)] == '.')
			return copy_string(symbol);
	}
	error_set(err,
		  "this kernel has neither the sched_exit_tp tracepoint nor %s in /proc/kallsyms; use "
		  "--backend perf",
		  name);
	return NULL;
}
