// What depends on the size of a page, with each size that an arm64 kernel can have. The linker sends the
// calls of sysconf() here.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/number.h"
#include "binary/copied_code.h"
#include "sources/perf_rings.h"
#include "support/unit.h"

// As lld lays a program out: its segments follow each other in the file, and lie 64 KiB apart in memory.
enum {
	GAP_BYTES = 0x10000,
	CODE_OFFSET = 0x15230,
	CODE_BYTES = 0x22000,
	CODE_ADDRESS = CODE_OFFSET + GAP_BYTES,
	DATA_OFFSET = CODE_OFFSET + CODE_BYTES,
	DATA_BYTES = 0x100,
	DATA_ADDRESS = DATA_OFFSET + 2 * GAP_BYTES,
	LOAD_BIAS = 0x40000000,
};

static const uint64_t PAGE_SIZES[] = {4 << 10, 16 << 10, 64 << 10};
static uint64_t page_bytes; // 0 for the machine's own.

long __real_sysconf(int name);
long __wrap_sysconf(int name);

long __wrap_sysconf(int name)
{
	return name == _SC_PAGESIZE && page_bytes ? (long)page_bytes : __real_sysconf(name);
}

static struct binary *new_program(void)
{
	static struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
		uint8_t rest[DATA_OFFSET + DATA_BYTES];
	} file;
	struct binary *binary = binary_new("/program", NULL, (struct binary_home){.root_fd = AT_FDCWD});
	struct error err;

	file.header = (Elf64_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_DYN,
		.e_machine = EM_AARCH64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(file.header),
		.e_ehsize = sizeof(file.header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = COUNT_OF(file.segments)};
	file.segments[0] = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, CODE_OFFSET, CODE_ADDRESS,
					0,       CODE_BYTES,  CODE_BYTES,  GAP_BYTES};
	file.segments[1] = (Elf64_Phdr){PT_LOAD, PF_R | PF_W, DATA_OFFSET, DATA_ADDRESS,
					0,       DATA_BYTES,  DATA_BYTES,  GAP_BYTES};
	page_bytes = 0;
	assert_true(binary_load_bytes(binary, &file, sizeof(file), &err));
	return binary;
}

static void copied_code_is_found_beside_its_data_and_has_its_addresses(void **state)
{
	AUTO(binary) struct binary *binary = new_program();

	(void)state;
	for (size_t i = 0; i < COUNT_OF(PAGE_SIZES); i++) {
		page_bytes = PAGE_SIZES[i];
		struct mapping_report data = {.start = (LOAD_BIAS + DATA_ADDRESS) & -page_bytes,
					      .size = page_bytes,
					      .file_offset = DATA_OFFSET & -page_bytes,
					      .is_data = true};
		uint64_t start = (LOAD_BIAS + CODE_ADDRESS) & -page_bytes, address;
		struct mapping code;

		assert_true(copied_code_locate(binary, &data, start, &code));
		assert_int_equal(code.start, start);
		assert_int_equal(code.end, roundup(LOAD_BIAS + CODE_ADDRESS + CODE_BYTES, page_bytes));
		assert_true(binary_offset_to_address(
			binary, mapping_file_offset(&code, LOAD_BIAS + CODE_ADDRESS), &address));
		assert_int_equal(address, CODE_ADDRESS);
	}
	page_bytes = 0;
}

// A file stands in for the event: a page of control words, and then the records.
static void a_ring_has_whole_pages_after_its_control_page(void **state)
{
	enum { WANTED_BYTES = 16 << 10 };
	const struct perf_event_header written = {.type = PERF_RECORD_SWITCH, .size = sizeof(written)};
	const struct perf_event_mmap_page control = {.data_head = sizeof(written)};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(PAGE_SIZES); i++) {
		AUTO_CLOSE int fd = memfd_create("ring", MFD_CLOEXEC);
		struct rings rings = {.ring_bytes = WANTED_BYTES, .poll_fd = -1};
		struct error err;

		page_bytes = PAGE_SIZES[i];
		assert_int_equal(pwrite(fd, &control, sizeof(control), 0), sizeof(control));
		assert_int_equal(pwrite(fd, &written, sizeof(written), (off_t)page_bytes), sizeof(written));
		assert_true(rings_connect(&rings, 0, fd, &err));
		assert_int_equal(rings.all.items[0].size, MAX(WANTED_BYTES, page_bytes));
		assert_memory_equal(ring_peek(&rings.all.items[0]), &written, sizeof(written));
		rings_free(&rings);
	}
	page_bytes = 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(copied_code_is_found_beside_its_data_and_has_its_addresses),
		cmocka_unit_test(a_ring_has_whole_pages_after_its_control_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
