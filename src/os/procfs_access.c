// Explains why a process cannot be read, and what would allow it.
#include <errno.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "os/procfs.h"

static struct short_text user_name(uint32_t uid)
{
	const struct passwd *user = getpwuid(uid);
	struct short_text name;

	if (user)
		snprintf(name.text, sizeof(name.text), "%s", user->pw_name);
	else
		snprintf(name.text, sizeof(name.text), "user %u", uid);
	return name;
}

// The kernel gives root the files of a process that is not dumpable.
static bool is_dumpable(int32_t pid, int32_t tid, uint32_t uid)
{
	AUTO_CLOSE int fd = procfs_open(pid, tid, "stat");
	struct stat file;

	return fd < 0 || fstat(fd, &file) != 0 || file.st_uid == uid;
}

static bool explain_refusal(int32_t pid, int32_t tid, struct error *err)
{
	struct procfs_status target = {0}, own = {0};
	int64_t yama = 0;

	procfs_read_status(getpid(), getpid(), &own);
	procfs_read_sysctl("kernel/yama/ptrace_scope", &yama);
	bool privileged = own.capabilities >> CAP_SYS_PTRACE & 1;
	const char *remedy =
		geteuid() ? "run dwell with sudo" : "give dwell CAP_SYS_PTRACE (docker --cap-add SYS_PTRACE)";

	if (yama >= 3)
		return fail(err,
			    "kernel.yama.ptrace_scope is 3, which forbids that even to root until a reboot");
	if (privileged || !procfs_read_status(pid, tid, &target))
		return fail(err,
			    "a security policy, such as AppArmor, SELinux or a user namespace, forbids it");
	if (target.real_uid != getuid())
		return fail(err, "it belongs to %s; %s", user_name(target.real_uid).text, remedy);
	if (target.effective_uid != getuid() || !is_dumpable(pid, tid, target.effective_uid))
		return fail(err, "it is setuid, changed its user, or made itself not dumpable; %s", remedy);
	if (target.capabilities & ~own.capabilities)
		return fail(err, "it has capabilities that dwell lacks; %s", remedy);
	if (yama == 2)
		return fail(err, "kernel.yama.ptrace_scope is 2, which allows that only to root; %s", remedy);
	if (yama == 1)
		return fail(
			err,
			"kernel.yama.ptrace_scope is 1, so Yama lets dwell read only what it starts; "
			"start the program under dwell, %s, or run: sudo sysctl kernel.yama.ptrace_scope=0",
			remedy);
	return fail(err, "it runs with another group, or a security policy forbids it; %s", remedy);
}

bool procfs_check_access(int32_t pid, struct error *err)
{
	AUTO(vector) pid_list tids = {0};

	if (!procfs_list_threads(pid, &tids) && !procfs_found_nothing())
		return fail_errno(err, "reading /proc/%d", pid);
	vector_for_each (tid, &tids) {
		struct procfs_stat stat;
		struct procfs_syscall syscall;

		if (!procfs_read_stat(pid, *tid, &stat) || procfs_has_exited(&stat))
			continue;
		if (procfs_read_syscall(pid, *tid, &syscall))
			return true;
		if (errno == EPERM || errno == EACCES) {
			explain_refusal(pid, *tid, err);
			if (procfs_is_exiting(pid, *tid))
				continue;
			return fail_while(err, "cannot read process %d (%s)", pid, stat.name);
		}
		if (!procfs_found_nothing())
			return fail_errno(err, "reading /proc/%d/task/%d/syscall", pid, *tid);
	}
	return tids.count ? fail(err, "process %d has exited", pid)
			  : fail(err, "there is no process %d", pid);
}
