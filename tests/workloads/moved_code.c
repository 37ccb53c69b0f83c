// Runs code that is not where its file was mapped.
//
//   moved_code anonymous|memfd [wait]    copies its own text to such pages, as huge-page loaders do
//   moved_code load FILE OFFSET...       maps the library at each offset of the file, and calls its entry
//   moved_code mremap LIBRARY            moves the library's code, for which the kernel writes no record
//   moved_code replace LIBRARY           runs the library, and then generated code at the same address
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

enum { PAGE = 4096, LIBRARY_BYTES = 1 << 16, TURNS = 1000000, RUN_US = 300000 };

typedef void entry_function(long turns);

extern char _init[], etext[]; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

NAMED static void work_and_rest(void)
{
	for (int i = 0; i < 5; i++) {
		spin_us(30000);
		sleep_us(30000);
	}
}

NAMED static void call_entry(const char *entry)
{
	for (int64_t end_us = now_us() + RUN_US; now_us() < end_us;)
		((entry_function *)entry)(TURNS);
}

static char *reserve(size_t size, int protection)
{
	return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void copy_own_text(int fd)
{
	char *text = _init - (uintptr_t)_init % PAGE;
	size_t size = (size_t)(etext - text + PAGE - 1) / PAGE * PAGE;
	int all = PROT_READ | PROT_WRITE | PROT_EXEC;

	if (fd >= 0 && ftruncate(fd, (off_t)size))
		abort();
	char *copy = fd < 0 ? reserve(size, all) : mmap(NULL, size, all, MAP_SHARED, fd, 0);

	memcpy(copy, text, size);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text ||
	    mprotect(text, size, PROT_READ | PROT_EXEC))
		abort();
}

// Maps only the code of a library that needs nothing else, and returns its entry.
static char *load(const char *path, off_t offset)
{
	int fd = open(path, O_RDONLY);
	char *base = reserve(LIBRARY_BYTES, PROT_NONE);
	const Elf64_Ehdr *header = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, offset);
	const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);

	for (const Elf64_Phdr *code = segments; code < segments + header->e_phnum; code++)
		if (code->p_type == PT_LOAD && (code->p_flags & PF_X) &&
		    mmap(base + code->p_vaddr, code->p_filesz, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
			 fd, offset + (off_t)code->p_offset) == MAP_FAILED)
			abort();
	return base + header->e_entry;
}

static char *move(char *entry)
{
	size_t inside = (uintptr_t)entry % PAGE;

	return (char *)mremap(entry - inside, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			      reserve(PAGE, PROT_NONE)) +
	       inside;
}

NAMED static void run_generated(char *entry)
{
	static const char loop[] =
		"\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3"; // Links its frame, and counts down.
	char *page = entry - (uintptr_t)entry % PAGE;

	if (mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		 0) != page)
		abort();
	memcpy(entry, loop, sizeof(loop));
	call_entry(entry);
	STAY_ON_STACK();
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	if (strcmp(argv[1], "load") == 0) {
		for (int i = 3; i < argc; i++)
			call_entry(load(argv[2], strtol(argv[i], NULL, 10)));
	} else if (strcmp(argv[1], "mremap") == 0) {
		call_entry(move(load(argv[2], 0)));
	} else if (strcmp(argv[1], "replace") == 0) {
		run_generated(load(argv[2], 0));
	} else {
		copy_own_text(strcmp(argv[1], "memfd") == 0 ? memfd_create("text", 0) : -1);
		say_ready();
		for (int rounds = argc > 2 ? 1000 : 1; rounds; rounds--)
			work_and_rest();
	}
	return 0;
}
