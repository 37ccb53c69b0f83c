// What a system call waits for, and its arguments as text.
#include "sources/syscall.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"
#include "os/procfs.h"
#include "sources/syscall_flags.h"

bool syscall_is_wanted(const struct record_options *options, const char *name)
{
	for (size_t i = 0; name && i < options->syscall_name_count; i++)
		if (!strcasecmp(options->syscall_names[i], name))
			return true;
	return name && !options->syscall_name_count;
}

bool syscall_is_exec(int64_t number, enum architecture architecture)
{
	return starts_with(syscall_name(number, architecture) ?: "", "execve");
}

static bool is_futex(const char *name)
{
	return !strcmp(name, "futex") || !strcmp(name, "futex_time64");
}

struct wait_cause syscall_wait_cause(const struct syscall_invocation *call)
{
	struct wait_cause cause = {.syscall = syscall_name(call->number, call->architecture)};
	const char *signature = syscall_signature(call->number, call->architecture);
	struct procfs_descriptor descriptor;

	if (cause.syscall && is_futex(cause.syscall))
		cause.lock_address = call->arguments[0];
	// Calls that move data take a descriptor and then a pointer.
	if (!call->in_progress || signature[0] != ARGUMENT_DESCRIPTOR || signature[1] != ARGUMENT_POINTER ||
	    !procfs_stat_descriptor(call->pid, call->tid, (int)call->arguments[0], &descriptor))
		return cause;
	if (S_ISFIFO(descriptor.file.stx_mode) || S_ISSOCK(descriptor.file.stx_mode))
		cause.kind = WAIT_PIPE_OR_SOCKET;
	else if (S_ISREG(descriptor.file.stx_mode) || S_ISDIR(descriptor.file.stx_mode) ||
		 S_ISBLK(descriptor.file.stx_mode))
		cause.kind = WAIT_DISK;
	return cause;
}

static void write_pointer(FILE *out, uint64_t address)
{
	if (address)
		fprintf(out, "%#" PRIx64, address);
	else
		fputs("NULL", out);
}

static size_t read_argument(const struct syscall_invocation *call, unsigned index, void *bytes, size_t size)
{
	return call->in_progress ? procfs_read_memory(call->tid, call->arguments[index], bytes, size) : 0;
}

static bool leads_to_inode(const struct syscall_invocation *call, int fd)
{
	struct procfs_descriptor descriptor;

	return call->descriptor_inode && procfs_stat_descriptor(call->pid, call->tid, fd, &descriptor) &&
	       descriptor.file.stx_ino == call->descriptor_inode;
}

static void write_descriptor(FILE *out, const struct syscall_invocation *call, unsigned index)
{
	bool was_copied = syscall_shape(call->number, call->architecture).descriptor == (int)index;
	int fd = (int)call->arguments[index];
	char name[32], path[SYSCALL_STRING_BYTES];

	if (fd == AT_FDCWD) {
		fputs("AT_FDCWD", out);
		return;
	}
	fprintf(out, "%d", fd);
	snprintf(name, sizeof(name), "fd/%d", fd);
	// Checked on both sides of the procfs sample, as the number may be reused at any moment.
	if ((call->in_progress || (was_copied && leads_to_inode(call, fd))) &&
	    procfs_read_link(call->pid, call->tid, name, path, sizeof(path)) &&
	    (call->in_progress || leads_to_inode(call, fd)))
		fprintf(out, "<%s%s>", path, strlen(path) == sizeof(path) - 1 ? "..." : "");
	else if (was_copied && call->descriptor_name && *call->descriptor_name)
		fprintf(out, "<%.*s>", SYSCALL_STRING_BYTES, call->descriptor_name);
}

static void write_quoted(FILE *out, const char *text, size_t length)
{
	fputc('"', out);
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '"' || text[i] == '\\')
			fputc('\\', out);
		fputc(text[i], out);
	}
	fputc('"', out);
}

static bool write_string(FILE *out, const struct syscall_invocation *call, unsigned index)
{
	struct syscall_shape shape = syscall_shape(call->number, call->architecture);
	char bytes[SYSCALL_STRING_BYTES] = "";
	const char *text = NULL;

	for (unsigned i = 0; i < SYSCALL_STRINGS; i++)
		if (shape.strings[i] == (int)index)
			text = call->strings[i];
	if (!text && read_argument(call, index, bytes, sizeof(bytes) - 1))
		text = bytes;
	if (!text)
		return false;

	size_t length = strnlen(text, SYSCALL_STRING_BYTES - 1);

	write_quoted(out, text, length);
	fputs(length == SYSCALL_STRING_BYTES - 1 ? "..." : "", out);
	return true;
}

static bool write_timespec(FILE *out, const struct syscall_invocation *call, unsigned index)
{
	struct timespec time;

	if (architecture_is_32_bit(call->architecture) ||
	    read_argument(call, index, &time, sizeof(time)) != sizeof(time))
		return false;
	fprintf(out, "{%lld.%09ld}", (long long)time.tv_sec, time.tv_nsec);
	return true;
}

static bool write_socket_address(FILE *out, const struct syscall_invocation *call, unsigned index)
{
	union {
		struct sockaddr_un local;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = {0};
	size_t size = read_argument(call, index, &address,
				    MIN(sizeof(address), (uint32_t)call->arguments[index + 1]));
	char *path = address.local.sun_path, host[INET6_ADDRSTRLEN];

	switch (size > sizeof(sa_family_t) ? address.local.sun_family : AF_UNSPEC) {
	case AF_INET:
		inet_ntop(AF_INET, &address.v4.sin_addr, host, sizeof(host));
		fprintf(out, "%s:%u", host, ntohs(address.v4.sin_port));
		return true;
	case AF_INET6:
		inet_ntop(AF_INET6, &address.v6.sin6_addr, host, sizeof(host));
		fprintf(out, "[%s]:%u", host, ntohs(address.v6.sin6_port));
		return true;
	case AF_UNIX:
		if (!path[0])
			path[0] = '@';
		write_quoted(out, path, strnlen(path, sizeof(address.local.sun_path)));
		return true;
	default:
		return false;
	}
}

static void write_signal(FILE *out, int number)
{
	if (sigabbrev_np(number))
		fprintf(out, "SIG%s", sigabbrev_np(number));
	else
		fprintf(out, "%d", number);
}

// What the pointer leads to, where that is known.
static bool write_referent(FILE *out, const struct syscall_invocation *call, unsigned index,
			   enum argument_type type)
{
	return (type == ARGUMENT_STRING && write_string(out, call, index)) ||
	       (type == ARGUMENT_TIMESPEC && write_timespec(out, call, index)) ||
	       (type == ARGUMENT_ADDRESS && write_socket_address(out, call, index));
}

static void write_argument(FILE *out, const struct syscall_invocation *call, unsigned index,
			   enum argument_type type)
{
	uint64_t value = architecture_is_32_bit(call->architecture) ? (uint32_t)call->arguments[index]
								    : call->arguments[index];

	switch (type) {
	case ARGUMENT_ADDRESS:
	case ARGUMENT_POINTER:
	case ARGUMENT_STRING:
	case ARGUMENT_TIMESPEC:
		if (!value || !write_referent(out, call, index, type))
			write_pointer(out, value);
		break;
	case ARGUMENT_DESCRIPTOR:
		write_descriptor(out, call, index);
		break;
	case ARGUMENT_INT:
	case ARGUMENT_LONG:
		fprintf(out, "%" PRId64,
			type == ARGUMENT_INT || architecture_is_32_bit(call->architecture) ? (int32_t)value
											   : (int64_t)value);
		break;
	case ARGUMENT_SIZE:
		fprintf(out, "%" PRIu64, value);
		break;
	case ARGUMENT_MODE:
		fprintf(out, "%#o", (uint16_t)value);
		break;
	case ARGUMENT_HEX:
		fprintf(out, "%#" PRIx64, value);
		break;
	case ARGUMENT_SIGNAL:
		write_signal(out, (int)value);
		break;
	default:
		syscall_write_flags(out, type, (uint32_t)value);
	}
}

static unsigned futex_argument_count(uint32_t operation)
{
	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_UNLOCK_PI:
		return 2;
	case FUTEX_WAKE:
		return 3;
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return 4;
	default:
		return SYSCALL_ARGUMENTS;
	}
}

// Some calls ignore their last arguments, depending on an earlier one. Those registers hold leftovers.
static unsigned argument_count(const struct syscall_invocation *call, const char *signature)
{
	unsigned count = strlen(signature);

	if (count < 2)
		return count;
	if (signature[1] == ARGUMENT_FUTEX_OPERATION)
		return futex_argument_count(call->arguments[1]);
	if (signature[count - 2] == ARGUMENT_OPEN_FLAGS) {
		uint64_t flags = call->arguments[count - 2];

		return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? count : count - 1;
	}
	return count;
}

void syscall_describe(const struct syscall_invocation *call, char text[SYSCALL_TEXT_BYTES])
{
	const char *signature = syscall_signature(call->number, call->architecture);
	unsigned count = call->number < 0 ? 0 : argument_count(call, signature);

	text[0] = text[SYSCALL_TEXT_BYTES - 1] = '\0';

	AUTO_FILE FILE *out = fmemopen(text, SYSCALL_TEXT_BYTES - 1, "w");

	for (unsigned i = 0; out && i < count; i++) {
		fputs(i ? ", " : "", out);
		write_argument(out, call, i, signature[i]);
	}
}
