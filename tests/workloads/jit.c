// A tiny runtime: generates code at one address twice, runs each, and describes them as its argument says.
//   map, dump: in a perf map or a jitdump, at once.   late-map, late-dump: the same, written only at exit.
//   cycles-dump: in a jitdump that is timed by the TSC.   none: not at all.
#include <elf.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>

#include "workload.h"

#define CODE_ADDRESS ((void *)0x10000000)

#ifdef __aarch64__
// stp x29, x30, [sp, -16]!; mov x29, sp; 1: subs x0, x0, 1; b.ne 1b; ldp x29, x30, [sp], 16; ret
static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#define MACHINE EM_AARCH64
#define CYCLES() 0 // Only x86's counter is converted.
#else
// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
#define MACHINE EM_X86_64
#define CYCLES() __builtin_ia32_rdtsc()
#endif

static int watch_fd = -1, counts_cycles;

static FILE *open_dump(void)
{
	uint32_t header[10] = {0x4a695444, 1, sizeof(header), MACHINE, 0, getpid(), [8] = counts_cycles};
	char path[64];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	FILE *out = fopen(path, "w+");
	fwrite(header, sizeof(header), 1, out);
	fflush(out);
	// Mapping the file is how a runtime announces it.
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) == MAP_FAILED ? NULL
												  : out;
}

static FILE *open_map(int is_late)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *out = fopen(path, "w");
	if (!is_late) {
		watch_fd = inotify_init1(IN_NONBLOCK);
		inotify_add_watch(watch_fd, path, IN_ACCESS);
	}
	return out;
}

static void describe(FILE *out, int is_dump, const char *name)
{
	uint64_t size = 56 + strlen(name) + 1 + sizeof(code), address = (uintptr_t)CODE_ADDRESS;
	uint64_t time = counts_cycles ? CYCLES() : (uint64_t)now_us() * 1000;
	uint64_t record[] = {size << 32, time, 0, address, address, sizeof(code), 0};

	if (!is_dump) {
		fprintf(out, "%lx %zx %s\n", address, sizeof(code), name);
		return;
	}
	fwrite(record, sizeof(record), 1, out);
	fwrite(name, strlen(name) + 1, 1, out);
	fwrite(code, sizeof(code), 1, out);
}

// A map has no times, so a reader can tell which samples came before a line only if it read before that line.
static int was_read(void)
{
	char events[4096];

	return watch_fd < 0 || read(watch_fd, events, sizeof(events)) > 0;
}

static NAMED void run_code(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		((void (*)(long))CODE_ADDRESS)(3000000);
	was_read();
	for (int64_t end_us = now_us() + 20000000; !was_read() && now_us() < end_us;)
		((void (*)(long))CODE_ADDRESS)(3000000);
}

static NAMED void run_first(void)
{
	run_code();
	STAY_ON_STACK();
}

static NAMED void run_second(void)
{
	run_code();
	STAY_ON_STACK();
}

int main(int count, char **arguments)
{
	const char *mode = count > 1 ? arguments[1] : "none";
	int is_dump = strstr(mode, "dump") != NULL, is_late = strstr(mode, "late") != NULL;

	counts_cycles = strstr(mode, "cycles") != NULL;
	FILE *out = is_dump ? open_dump() : strstr(mode, "map") ? open_map(is_late) : fopen("/dev/null", "w");

	if (!out || mmap(CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return 1;
	memcpy(CODE_ADDRESS, code, sizeof(code));
	__builtin___clear_cache(CODE_ADDRESS, (char *)CODE_ADDRESS + sizeof(code));
	setvbuf(out, NULL, is_late ? _IOFBF : _IONBF, BUFSIZ);
	printf("%d\n", getpid());
	fflush(stdout);
	describe(out, is_dump, "first");
	run_first();
	sleep_us(300000);
	describe(out, is_dump, "second");
	run_second();
	return fclose(out);
}
