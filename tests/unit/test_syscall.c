// System calls' names and readable arguments, with this process as the target.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "sources/lock_owner.h"
#include "sources/syscall.h"
#include "support/unit.h"

#define CALL(name, ...)                                                                                      \
	((struct syscall_invocation){.pid = getpid(),                                                        \
				     .tid = getpid(),                                                        \
				     .number = SYS_##name,                                                   \
				     .architecture = ARCHITECTURE_NATIVE,                                    \
				     .arguments = {__VA_ARGS__},                                             \
				     .in_progress = true})
#define AT(pointer) ((uintptr_t)(pointer))

static const char *text_of(struct syscall_invocation call)
{
	static char text[SYSCALL_TEXT_BYTES];

	syscall_describe(&call, text);
	return text;
}

static void numbers_and_names_agree(void **state)
{
	(void)state;
	assert_string_equal(syscall_name(SYS_fdatasync, ARCHITECTURE_NATIVE), "fdatasync");
	assert_string_equal(syscall_name(3, ARCHITECTURE_X86), "read");
	assert_string_equal(syscall_name(63, ARCHITECTURE_ARM64), "read");
	assert_string_equal(syscall_name(322, ARCHITECTURE_ARM), "openat");
	assert_int_equal(syscall_number("poll", ARCHITECTURE_ARM64), -1);
	assert_string_equal(syscall_name(1000, ARCHITECTURE_NATIVE), "syscall_1000");
	assert_string_equal(syscall_name(INT64_MAX, ARCHITECTURE_NATIVE), "syscall_unknown");
	assert_null(syscall_name(-1, ARCHITECTURE_NATIVE));
	assert_int_equal(syscall_number("connect", ARCHITECTURE_X86), 362);
	assert_int_equal(syscall_number("socketcall", ARCHITECTURE_NATIVE), -1);

	struct syscall_shape shape = syscall_shape(SYS_renameat, ARCHITECTURE_NATIVE);

	assert_true(shape.descriptor == 0 && shape.strings[0] == 1 && shape.strings[1] == 3);
}

static void arguments_are_readable(void **state)
{
	struct sockaddr_in host = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}, {0}};
	struct sockaddr_un local = {AF_UNIX, "\0bus"};
	struct timespec time = {1, 5000};

	(void)state;
	assert_string_equal(text_of(CALL(openat, AT_FDCWD, AT("a\"b"), O_RDWR | O_CREAT | O_SYNC, 0644)),
			    "AT_FDCWD, \"a\\\"b\", O_RDWR|O_CREAT|O_SYNC, 0644");
	assert_string_equal(text_of(CALL(openat, AT_FDCWD, 8, O_DIRECTORY | 1 << 30, 77)),
			    "AT_FDCWD, 0x8, O_RDONLY|O_DIRECTORY|0x40000000");
	assert_string_equal(text_of(CALL(futex, 16, FUTEX_WAIT_PRIVATE, 2, AT(&time), 9, 9)),
			    "0x10, FUTEX_WAIT|FUTEX_PRIVATE_FLAG, 2, {1.000005000}");
	assert_string_equal(text_of(CALL(mmap, 0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1)),
			    "NULL, 4096, PROT_NONE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0");
	assert_string_equal(text_of(CALL(connect, 999, AT(&host), sizeof(host))), "999, 127.0.0.1:80, 16");
	assert_string_equal(text_of(CALL(connect, 999, AT(&local), 6)), "999, \"@bus\", 6");
	assert_string_equal(text_of(CALL(kill, UINT32_MAX, SIGTERM)), "-1, SIGTERM");
	assert_string_equal(text_of(CALL(sync, 1)), "");
}

static void strings_end_at_a_limit_or_a_page(void **state)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)state;
	memset(pages, 'a', page - 1);
	munmap(pages + page, page);
	assert_string_equal(text_of(CALL(chdir, AT(pages + page - 3))), "\"aa\"");
	assert_string_equal(text_of(CALL(chdir, AT(pages))) + SYSCALL_STRING_BYTES - 1, "a\"...");
	memset(pages, '"', page - 1);
	assert_in_range(strlen(text_of(CALL(mount, AT(pages), AT(pages), AT(pages)))), SYSCALL_TEXT_BYTES - 2,
			SYSCALL_TEXT_BYTES - 1);
}

static void a_finished_call_never_shows_a_wrong_file(void **state)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDONLY), zero = open("/dev/zero", O_RDONLY),
		       fd = dup2(null, 100);
	struct syscall_invocation call = CALL(openat, 100, AT("changed since"), O_RDONLY);
	struct stat file;

	(void)state;
	call.in_progress = false;
	assert_memory_equal(text_of(call), "100, 0x", 7);
	fstat(null, &file);
	call.descriptor_inode = file.st_ino;
	call.strings[0] = "copied";
	assert_string_equal(text_of(call), "100</dev/null>, \"copied\", O_RDONLY");
	dup2(zero, 100);
	assert_string_equal(text_of(call), "100, \"copied\", O_RDONLY");
	call.descriptor_name = "null";
	assert_string_equal(text_of(call), "100<null>, \"copied\", O_RDONLY");
}

static void causes_have_the_futex_and_the_descriptors_kind(void **state)
{
	AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY);
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(syscall_wait_cause(&CALL(read, ends[0])).kind, WAIT_PIPE_OR_SOCKET);
	assert_int_equal(syscall_wait_cause(&CALL(pread64, file)).kind, WAIT_DISK);
	assert_int_equal(syscall_wait_cause(&CALL(flock, file)).kind, WAIT_OTHER);
	assert_int_equal(syscall_wait_cause(&CALL(futex, 64)).lock_address, 64);
	assert_int_equal(syscall_wait_cause(&CALL(ppoll, 64)).lock_address, 0);
}

// From glibc 2.43, the word is a state further on in the thread's descriptor. Its value is no thread's ID.
static void a_join_on_a_state_names_the_thread_from_its_descriptor(void **state)
{
	enum { TID = 4321, TID_WORD = 0x2d0 / 8, STATE_WORD = 0x620 / 8, JOINABLE = 2 };
	static _Alignas(64) uint64_t descriptor[0x900 / 8] = {[TID_WORD] = TID, [STATE_WORD] = JOINABLE};
	struct syscall_invocation join =
		CALL(futex, AT(&descriptor[STATE_WORD]), FUTEX_WAIT_BITSET, JOINABLE);

	(void)state;
	join.architecture = ARCHITECTURE_X86_64;
	assert_int_equal(lock_owner_find(&join, false).kind, OWNER_NONE);
	descriptor[0] = descriptor[2] = AT(descriptor);
	assert_int_equal(lock_owner_find(&join, false).kind, OWNER_OF_JOIN);
	assert_int_equal(lock_owner_find(&join, false).inner_tid, TID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_and_names_agree),
		cmocka_unit_test(arguments_are_readable),
		cmocka_unit_test(strings_end_at_a_limit_or_a_page),
		cmocka_unit_test(a_finished_call_never_shows_a_wrong_file),
		cmocka_unit_test(causes_have_the_futex_and_the_descriptors_kind),
		cmocka_unit_test(a_join_on_a_state_names_the_thread_from_its_descriptor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
