// Live PT samples of this program's own code, from a scripted ring to whole stacks.
#include <link.h>
#include <stddef.h>

#include <asm/perf_regs.h>

#include "base/number.h"
#include "os/arch/tsc.h"
#include "perfabi/translate.h"
#include "session/stack_resolver.h"
#include "sources/perf/hardware_stacks.h"
#include "sources/perf_rings.h"
#include "support/fake_pmu.h"
#include "support/unit.h"

// `traced_leaf` jumps on with its stack as it was at `traced_sample`.
__asm__(".text\n"
	"traced_outer: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; call traced_inner\n"
	"traced_outer_return: pop %rax; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc\n"
	"traced_inner: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; call traced_leaf\n"
	"traced_inner_return: pop %rax; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc\n"
	"traced_leaf: .cfi_startproc; nop\n"
	"traced_sample: mov %rsp, %rdi; mov %rbp, %rsi; jmp copy_own_stack; .cfi_endproc");
void traced_outer(void);
void copy_own_stack(const uint64_t *sp, uint64_t fp);
extern const char traced_outer_return[], traced_inner[], traced_inner_return[], traced_sample[];
extern const uint64_t *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

enum {
	RING_BYTES = 1 << 16,
	COPY_WORDS_MAX = 4096,
	OTHER_TID = 1,
	TIP_PGE = 0x11,
	TIP_PGD = 0x01,
	FUP = 0x1d,
	TSC = 0x19,
	SIX_BYTE_ADDRESS = 0x60,
};

static struct {
	uint64_t sp, fp, words[COPY_WORDS_MAX];
	size_t count;
} copy;

__attribute__((used, no_sanitize("address"))) void copy_own_stack(const uint64_t *sp, uint64_t fp)
{
	copy.sp = (uintptr_t)sp;
	copy.fp = fp;
	for (copy.count = 0; sp + copy.count < __libc_stack_end && copy.count < COPY_WORDS_MAX; copy.count++)
		copy.words[copy.count] = ((const volatile uint64_t *)sp)[copy.count];
}

struct script {
	struct perf_event_attr attr;
	struct perf_event_mmap_page control;
	uint64_t ring[RING_BYTES / 8];
	uint8_t trace[256];
	size_t trace_size;

	struct resolver *resolver;
	uint64_t chain[8];
	uint32_t chain_count;
	stack_id stack;
};

static void put_packet(struct script *script, uint8_t opcode, uint64_t payload, size_t size)
{
	script->trace[script->trace_size++] = opcode;
	memcpy(script->trace + script->trace_size, &payload, size);
	script->trace_size += size;
}

// A thread runs from `start` to the sample's address, and is interrupted there.
static void put_run(struct script *script, uint64_t start)
{
	put_packet(script, TSC, tsc_now(), 7);
	put_packet(script, TIP_PGE | SIX_BYTE_ADDRESS, start, 6);
	put_packet(script, FUP | SIX_BYTE_ADDRESS, (uintptr_t)traced_sample, 6);
	put_packet(script, TIP_PGD, 0, 0);
}

static void put_bytes(struct script *script, const void *bytes, size_t size)
{
	memcpy((uint8_t *)script->ring + script->control.data_head, bytes, size);
	script->control.data_head += size;
}

static void put_record(struct script *script, uint32_t type, uint16_t misc, int32_t tid, size_t more_bytes)
{
	uint64_t words[] = {getpid() | (uint64_t)tid << 32, 0, 0};

	usleep(1000); // Far more than the error of the clocks' calibration.
	words[1] = monotonic_ns();
	put_bytes(script, &(struct perf_event_header){type, misc, 8 + sizeof(words) + more_bytes}, 8);
	put_bytes(script, words, sizeof(words));
	usleep(1000);
}

static void put_sample(struct script *script, size_t copy_words)
{
	uint64_t size = copy_words * 8, window = sizeof(script->trace);
	uint64_t registers[] = {PERF_SAMPLE_REGS_ABI_64, copy.fp, copy.sp, (uintptr_t)traced_sample, size};

	put_record(script, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, getpid(),
		   sizeof(registers) + size + 16 + window);
	put_bytes(script, registers, sizeof(registers));
	put_bytes(script, copy.words, size);
	put_bytes(script, &size, 8);
	put_bytes(script, &window, 8);
	put_bytes(script, script->trace, window);
}

static void take_event(void *context, const struct event *event)
{
	struct script *script = context;

	if (event->type != EVENT_SAMPLE)
		return;
	assert_int_equal(event->stack->origin, CHAIN_PT);
	script->chain_count = MIN(event->stack->user_count, COUNT_OF(script->chain));
	memcpy(script->chain, event->stack->user, script->chain_count * sizeof(uint64_t));
	script->stack = resolver_stack(script->resolver, event).stack;
}

static int map_own_code(struct dl_phdr_info *object, size_t size, void *machine)
{
	AUTO_FREE char *path = realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", NULL);

	(void)size;
	for (const ElfW(Phdr) *part = object->dlpi_phdr;
	     path && part < object->dlpi_phdr + object->dlpi_phnum; part++)
		if (part->p_type == PT_LOAD && (part->p_flags & PF_X))
			machine_map(machine, getpid(),
				    &(struct mapping_report){.start = object->dlpi_addr + part->p_vaddr,
							     .size = part->p_filesz,
							     .file_offset = part->p_offset,
							     .path = path});
	return 0;
}

static void read_ring(struct script *script, struct event_sink sink)
{
	struct ring ring = {.control = &script->control, .data = (uint8_t *)script->ring, .size = RING_BYTES};

	for (const struct perf_event_header *header; (header = ring_peek(&ring)); ring_skip(&ring, header)) {
		struct perf_record record;
		struct sample_stack stack;
		struct event event;

		assert_true(perf_record_decode(&script->attr, header, &record));
		assert_int_equal(perf_record_translate(&record, &stack, &event), TRANSLATED);
		event_emit(sink, &event);
	}
}

// Another thread is preempted at the very address where ours then resumes, so only times tell them apart.
static bool play(struct script *script, const char *pmus, uint64_t resume_address, size_t copy_words)
{
	if (!HAVE_PT)
		skip();
	fake_pmu_add_pt(pmus);

	struct resolver_options options = {.stacks.user_depth = USER_DEPTH_MAX};
	AUTO(catalog) struct catalog *catalog = catalog_new();
	AUTO(resolver) struct resolver *resolver = script->resolver = resolver_new(&options, catalog);
	AUTO(branches) struct branches *branches = branches_new(CALL_GRAPH_PT, pmus, NULL);
	struct event_sink sink =
		branches_sink(branches, (struct source_host){.sink = {take_event, script},
							     .machine = resolver_machine(resolver)});

	machine_add_thread(resolver_machine(resolver), getpid(), getpid());
	dl_iterate_phdr(map_own_code, resolver_machine(resolver));
	script->attr = (struct perf_event_attr){
		.sample_id_all = true,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.sample_regs_user = 1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP};
	branches_configure(branches, 999, &script->attr);

	put_record(script, PERF_RECORD_SWITCH, 0, OTHER_TID, 0);
	for (int i = 0; i < 9; i++)
		put_packet(script, 0x02, i < 8 ? 0x82 : 0x23, 1); // PSB, and its end.
	put_run(script, (uintptr_t)traced_outer);
	put_record(script, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, OTHER_TID, 0);
	put_record(script, PERF_RECORD_SWITCH, 0, getpid(), 0);
	put_run(script, resume_address);
	traced_outer();
	put_sample(script, MIN(copy_words, copy.count));
	read_ring(script, sink);
	return catalog_stack_is_complete(catalog, script->stack);
}

static void the_copy_gives_the_callers_older_than_the_window(void **pmus)
{
	AUTO_FREE struct script *script = NEW(struct script);

	assert_true(play(script, *pmus, (uintptr_t)traced_inner, SIZE_MAX));
	assert_int_equal(script->chain_count, 2);
	assert_int_equal(script->chain[0], (uintptr_t)traced_sample);
	assert_int_equal(script->chain[1], (uintptr_t)traced_inner_return);
}

static void the_window_gives_the_callers_that_a_short_copy_lacks(void **pmus)
{
	AUTO_FREE struct script *script = NEW(struct script);

	assert_false(play(script, *pmus, (uintptr_t)traced_outer, 1));
	assert_int_equal(script->chain_count, 3);
	assert_int_equal(script->chain[2], (uintptr_t)traced_outer_return);
}

static void another_thread_s_calls_in_the_window_are_not_taken(void **pmus)
{
	AUTO_FREE struct script *script = NEW(struct script);

	assert_false(play(script, *pmus, (uintptr_t)traced_sample, 1));
	assert_int_equal(script->chain_count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PMU_TEST(the_copy_gives_the_callers_older_than_the_window),
		PMU_TEST(the_window_gives_the_callers_that_a_short_copy_lacks),
		PMU_TEST(another_thread_s_calls_in_the_window_are_not_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
