// System calls' names, from libseccomp, and what their arguments mean.
#include "sources/syscall_table.h"

#include <pthread.h>

#include "base/number.h"
#include "base/text.h"
#include "sources/arch/syscall_registers.h"
#include "sources/syscall.h"

struct description {
	const char *name, *signature;
};

// clang-format off
static const struct description descriptions[] = {
	{"_newselect", "ipppp"}, {"accept", "fpp"}, {"accept4", "fppx"}, {"access", "so"}, {"alarm", "i"},
	{"bind", "fai"}, {"bpf", "ipu"}, {"brk", "p"}, {"chdir", "s"}, {"chmod", "so"}, {"chown", "sii"},
	{"chroot", "s"}, {"clock_gettime", "cp"}, {"clock_nanosleep", "cxtp"},
	{"clock_nanosleep_time64", "cxpp"}, {"clone", "xpppp"}, {"clone3", "pu"}, {"close", "i"},
	{"connect", "fai"}, {"copy_file_range", "fpfpux"}, {"creat", "so"}, {"dup", "f"}, {"dup2", "fi"},
	{"dup3", "fix"}, {"epoll_ctl", "fifp"}, {"epoll_pwait", "fpiipu"}, {"epoll_pwait2", "fpitpu"},
	{"epoll_wait", "fpii"}, {"execve", "spp"}, {"execveat", "fsppA"}, {"exit", "i"},
	{"exit_group", "i"}, {"faccessat", "fso"}, {"faccessat2", "fsoA"}, {"fadvise64", "flli"},
	{"fallocate", "fxll"}, {"fchdir", "f"}, {"fchmod", "fo"}, {"fchmodat", "fso"}, {"fchown", "fii"},
	{"fchownat", "fsiiA"}, {"fcntl", "fCx"}, {"fcntl64", "fCx"}, {"fdatasync", "f"},
	{"fgetxattr", "fspu"}, {"finit_module", "fsx"}, {"flistxattr", "fpu"}, {"flock", "fL"},
	{"fork", ""}, {"fstat", "fp"}, {"fstat64", "fp"}, {"fstatat64", "fspA"}, {"fstatfs", "fp"},
	{"fsync", "f"}, {"ftruncate", "fl"}, {"futex", "pFitpx"}, {"futex_time64", "pFippx"},
	{"futex_waitv", "pixtc"}, {"getcwd", "pu"}, {"getdents", "fpu"}, {"getdents64", "fpu"},
	{"getegid", ""}, {"geteuid", ""}, {"getgid", ""}, {"getpeername", "fpp"}, {"getpgrp", ""},
	{"getpid", ""}, {"getppid", ""}, {"getrandom", "pux"}, {"getsockname", "fpp"},
	{"getsockopt", "fiipp"}, {"gettid", ""}, {"getuid", ""}, {"getxattr", "sspu"},
	{"inotify_add_watch", "fsx"}, {"io_getevents", "xllpt"}, {"io_submit", "xlp"},
	{"io_uring_enter", "fiixpu"}, {"io_uring_register", "fipi"}, {"ioctl", "fxx"}, {"kill", "iS"},
	{"lchown", "sii"}, {"lgetxattr", "sspu"}, {"link", "ss"}, {"linkat", "fsfsx"}, {"listen", "fi"},
	{"listxattr", "spu"}, {"llistxattr", "spu"}, {"lseek", "fli"}, {"lsetxattr", "sspux"},
	{"lstat", "sp"}, {"lstat64", "sp"}, {"madvise", "pui"}, {"memfd_create", "sx"}, {"mkdir", "so"},
	{"mkdirat", "fso"}, {"mknod", "sox"}, {"mknodat", "fsox"}, {"mlock", "pu"}, {"mlockall", "x"},
	{"mmap", "puPMfx"}, {"mmap2", "puPMfx"}, {"mount", "sspxp"}, {"mprotect", "puP"},
	{"mq_timedreceive", "fpupt"}, {"mq_timedsend", "fpuit"}, {"mremap", "puuxp"}, {"msgrcv", "ipulx"},
	{"msgsnd", "ipux"}, {"msync", "pux"}, {"munlock", "pu"}, {"munlockall", ""}, {"munmap", "pu"},
	{"nanosleep", "tp"}, {"newfstatat", "fspA"}, {"open", "sOo"}, {"openat", "fsOo"},
	{"openat2", "fspu"}, {"pause", ""}, {"pipe", "p"}, {"pipe2", "px"}, {"pivot_root", "ss"},
	{"poll", "pii"}, {"ppoll", "pitpu"}, {"pread64", "fpul"}, {"preadv", "fpil"}, {"preadv2", "fpilxx"},
	{"pselect6", "ippptp"}, {"pwrite64", "fpul"}, {"pwritev", "fpil"}, {"pwritev2", "fpilxx"},
	{"read", "fpu"}, {"readahead", "flu"}, {"readlink", "spu"}, {"readlinkat", "fspu"},
	{"readv", "fpi"}, {"recvfrom", "fpuGpp"}, {"recvmmsg", "fpiGt"}, {"recvmsg", "fpG"},
	{"rename", "ss"}, {"renameat", "fsfs"}, {"renameat2", "fsfsx"}, {"restart_syscall", ""},
	{"rmdir", "s"}, {"rt_sigaction", "Sppu"}, {"rt_sigprocmask", "ippu"}, {"rt_sigreturn", ""},
	{"rt_sigsuspend", "pu"}, {"rt_sigtimedwait", "pptu"}, {"sched_yield", ""}, {"select", "ipppp"},
	{"semop", "ipu"}, {"semtimedop", "iput"}, {"sendfile", "ffpu"}, {"sendfile64", "ffpu"},
	{"sendmmsg", "fpiG"}, {"sendmsg", "fpG"}, {"sendto", "fpuGai"}, {"setns", "fx"}, {"setsid", ""},
	{"setsockopt", "fiipi"}, {"setxattr", "sspux"}, {"shutdown", "fi"}, {"socket", "ixi"},
	{"splice", "fpfpux"}, {"stat", "sp"}, {"stat64", "sp"}, {"statfs", "sp"}, {"statx", "fsAxp"},
	{"swapoff", "s"}, {"swapon", "sx"}, {"symlink", "ss"}, {"symlinkat", "sfs"}, {"sync", ""},
	{"sync_file_range", "fllx"}, {"syncfs", "f"}, {"tee", "ffux"}, {"tgkill", "iiS"}, {"tkill", "iS"},
	{"truncate", "sl"}, {"umount2", "sx"}, {"uname", "p"}, {"unlink", "s"}, {"unlinkat", "fsx"},
	{"unshare", "x"}, {"utimensat", "fspA"}, {"utimes", "sp"}, {"vfork", ""}, {"vmsplice", "fpux"},
	{"wait4", "ipWp"}, {"waitid", "iipWp"}, {"waitpid", "ipW"}, {"write", "fpu"}, {"writev", "fpi"},
};
// clang-format on

static const char unknown_signature[] = "xxxxxx";

static const char *find_signature(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(descriptions); i++)
		if (!strcmp(descriptions[i].name, name))
			return descriptions[i].signature;
	return unknown_signature;
}

// Each call is looked up once, when any thread first asks for it.
static struct description describe(int64_t number, enum architecture architecture)
{
	static struct description known[ARCHITECTURE_UNKNOWN][SYSCALL_NUMBER_LIMIT];
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	if (number < 0 || number >= SYSCALL_NUMBER_LIMIT || architecture == ARCHITECTURE_UNKNOWN)
		return (struct description){number < 0 ? NULL : "syscall_unknown", unknown_signature};

	struct description *entry = &known[architecture][number];

	pthread_mutex_lock(&lock);
	if (!entry->name) {
		const char *name =
			seccomp_syscall_resolve_num_arch(seccomp_architecture(architecture), (int)number);

		entry->name = name ? name : format_string("syscall_%d", (int)number);
		entry->signature = find_signature(entry->name);
	}
	pthread_mutex_unlock(&lock);
	return *entry;
}

const char *syscall_name(int64_t number, enum architecture architecture)
{
	return describe(number, architecture).name;
}

const char *syscall_signature(int64_t number, enum architecture architecture)
{
	return describe(number, architecture).signature;
}

// libseccomp's own look-up gives made-up numbers for the calls that 32-bit code can also multiplex.
int syscall_number(const char *name, enum architecture architecture)
{
	for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
		if (!strcasecmp(syscall_name(number, architecture), name))
			return number;
	return -1;
}

struct syscall_shape syscall_shape(int64_t number, enum architecture architecture)
{
	const char *signature = syscall_signature(number, architecture);
	struct syscall_shape shape = {.strings = {-1, -1}, .descriptor = -1};
	unsigned strings = 0;

	for (int8_t i = 0; signature[i]; i++) {
		if (signature[i] == ARGUMENT_STRING && strings < SYSCALL_STRINGS)
			shape.strings[strings++] = i;
		if (signature[i] == ARGUMENT_DESCRIPTOR && shape.descriptor < 0)
			shape.descriptor = i;
	}
	return shape;
}

enum call_wait syscall_waits_for(int64_t number, enum architecture architecture)
{
	// By the beginning of the name; the first match counts. A restarted call may be a poll. Those that
	// wait for no descriptor here take two, and nothing tells which one they wait for.
	static const struct {
		const char *prefix;
		enum call_wait wait;
	} waits[] = {
		{"poll", CALL_WAITS_IN_POLL},
		{"ppoll", CALL_WAITS_IN_POLL},
		{"restart_syscall", CALL_WAITS_IN_POLL},
		{"select", CALL_WAITS_IN_SELECT},
		{"pselect", CALL_WAITS_IN_SELECT},
		{"_newselect", CALL_WAITS_IN_SELECT},
		{"epoll_wait", CALL_WAITS_IN_EPOLL},
		{"epoll_pwait", CALL_WAITS_IN_EPOLL},
		{"flock", CALL_WAITS_IN_FLOCK},
		{"fcntl", CALL_WAITS_IN_FCNTL},
		{"sendfile", CALL_WAITS_IN_SENDFILE},
		{"send", CALL_WAITS_TO_WRITE},
		{"write", CALL_WAITS_TO_WRITE},
		{"pwrite", CALL_WAITS_TO_WRITE},
		{"connect", CALL_WAITS_TO_WRITE},
		{"splice", CALL_WAITS_FOR_NO_DESCRIPTOR},
		{"tee", CALL_WAITS_FOR_NO_DESCRIPTOR},
		{"copy_file_range", CALL_WAITS_FOR_NO_DESCRIPTOR},
	};
	struct description call = describe(number, architecture);

	for (size_t i = 0; call.name && i < COUNT_OF(waits); i++)
		if (starts_with(call.name, waits[i].prefix))
			return waits[i].wait;
	// Before a string, the descriptor is only the folder in which a path begins.
	return call.signature[0] == ARGUMENT_DESCRIPTOR && call.signature[1] != ARGUMENT_STRING
		       ? CALL_WAITS_TO_READ
		       : CALL_WAITS_FOR_NO_DESCRIPTOR;
}
