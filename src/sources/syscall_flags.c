// Names for the flags and constants that system calls take.
#include "sources/syscall_flags.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

// Applies where the bits under `mask` equal `value`. Of two that share bits, the first wins.
struct flag {
	uint32_t mask, value;
	const char *name;
};

// clang-format off
#define BIT(name) {name, name, #name}
#define FIELD(mask, name) {mask, name, #name}
#define EXACTLY(name) {UINT32_MAX, name, #name}
#define FUTEX(name) {(uint32_t)FUTEX_CMD_MASK, name, #name}

static const struct flag *const flags_by_type[] = {
	[ARGUMENT_OPEN_FLAGS] = (const struct flag[]){
		FIELD(O_ACCMODE, O_RDONLY), FIELD(O_ACCMODE, O_WRONLY), FIELD(O_ACCMODE, O_RDWR), BIT(O_CREAT),
		BIT(O_EXCL), BIT(O_NOCTTY), BIT(O_TRUNC), BIT(O_APPEND), BIT(O_NONBLOCK), BIT(O_SYNC),
		BIT(O_DSYNC), BIT(O_DIRECT), BIT(O_TMPFILE), BIT(O_DIRECTORY), BIT(O_NOFOLLOW), BIT(O_NOATIME),
		BIT(O_CLOEXEC), BIT(O_PATH), {0}},
	[ARGUMENT_AT_FLAGS] = (const struct flag[]){
		BIT(AT_SYMLINK_NOFOLLOW), BIT(AT_EACCESS), BIT(AT_NO_AUTOMOUNT), BIT(AT_EMPTY_PATH), {0}},
	[ARGUMENT_FCNTL_COMMAND] = (const struct flag[]){
		EXACTLY(F_DUPFD), EXACTLY(F_GETFD), EXACTLY(F_SETFD), EXACTLY(F_GETFL), EXACTLY(F_SETFL),
		EXACTLY(F_GETLK), EXACTLY(F_SETLK), EXACTLY(F_SETLKW), EXACTLY(F_OFD_GETLK),
		EXACTLY(F_OFD_SETLK), EXACTLY(F_OFD_SETLKW), EXACTLY(F_DUPFD_CLOEXEC), {0}},
	[ARGUMENT_FUTEX_OPERATION] = (const struct flag[]){
		FUTEX(FUTEX_WAIT), FUTEX(FUTEX_WAKE), FUTEX(FUTEX_REQUEUE), FUTEX(FUTEX_CMP_REQUEUE),
		FUTEX(FUTEX_WAKE_OP), FUTEX(FUTEX_LOCK_PI), FUTEX(FUTEX_LOCK_PI2), FUTEX(FUTEX_UNLOCK_PI),
		FUTEX(FUTEX_WAIT_BITSET), FUTEX(FUTEX_WAKE_BITSET), FUTEX(FUTEX_WAIT_REQUEUE_PI),
		BIT(FUTEX_PRIVATE_FLAG), BIT(FUTEX_CLOCK_REALTIME), {0}},
	[ARGUMENT_MESSAGE_FLAGS] = (const struct flag[]){
		BIT(MSG_OOB), BIT(MSG_PEEK), BIT(MSG_TRUNC), BIT(MSG_DONTWAIT), BIT(MSG_WAITALL),
		BIT(MSG_NOSIGNAL), BIT(MSG_MORE), BIT(MSG_CMSG_CLOEXEC), {0}},
	[ARGUMENT_FLOCK_OPERATION] = (const struct flag[]){
		BIT(LOCK_SH), BIT(LOCK_EX), BIT(LOCK_UN), BIT(LOCK_NB), {0}},
	[ARGUMENT_MAP_FLAGS] = (const struct flag[]){
		FIELD(MAP_TYPE, MAP_SHARED), FIELD(MAP_TYPE, MAP_PRIVATE), BIT(MAP_FIXED), BIT(MAP_ANONYMOUS),
		BIT(MAP_DENYWRITE), BIT(MAP_LOCKED), BIT(MAP_NORESERVE), BIT(MAP_POPULATE), BIT(MAP_STACK),
		BIT(MAP_HUGETLB), {0}},
	[ARGUMENT_PROTECTION] = (const struct flag[]){
		EXACTLY(PROT_NONE), BIT(PROT_READ), BIT(PROT_WRITE), BIT(PROT_EXEC), {0}},
	[ARGUMENT_WAIT_OPTIONS] = (const struct flag[]){
		BIT(WNOHANG), BIT(WSTOPPED), BIT(WEXITED), BIT(WCONTINUED), BIT(WNOWAIT), BIT(__WALL), {0}},
	[ARGUMENT_CLOCK] = (const struct flag[]){
		EXACTLY(CLOCK_REALTIME), EXACTLY(CLOCK_MONOTONIC), EXACTLY(CLOCK_PROCESS_CPUTIME_ID),
		EXACTLY(CLOCK_THREAD_CPUTIME_ID), EXACTLY(CLOCK_BOOTTIME), EXACTLY(CLOCK_TAI), {0}},
};
// clang-format on

void syscall_write_flags(FILE *out, enum argument_type type, uint32_t value)
{
	uint32_t named = 0;

	for (const struct flag *flag = flags_by_type[type]; flag->name; flag++) {
		if ((value & flag->mask) != flag->value || (named & flag->mask))
			continue;
		fprintf(out, "%s%s", named ? "|" : "", flag->name);
		named |= flag->mask;
	}
	if (!named || (value & ~named))
		fprintf(out, "%s%#x", named ? "|" : "", value & ~named);
}
