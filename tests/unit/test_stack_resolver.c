// Stacks from scripted copies and chains, over a few functions with known code.
#include <link.h>

#include "base/number.h"
#include "session/stack_resolver.h"
#include "support/unit.h"

// Each `_return` label follows a call. They are never run.
extern const char root_return[], linked_return[], plain_return[], leaf[];
__asm__(".pushsection .text\n"
	".cfi_startproc; .cfi_undefined rip; call *%rax; root_return: hlt; .cfi_endproc\n"
	".cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsp, %rbp\n"
	".cfi_def_cfa_register rbp; call plain; linked_return: leave; ret; .cfi_endproc\n"
	"plain: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; call leaf; plain_return: pop %rbx; ret\n"
	".cfi_endproc\n"
	"leaf: .cfi_startproc; nop; ret; .cfi_endproc\n"
	".popsection");

#define AT(label) ((uint64_t)(uintptr_t)(label))

enum { PID = 5000001, SP = 0x7000, JIT = 0x9000, FP_WORD = 3 };

struct scene {
	struct catalog *catalog;
	struct resolver *resolver;
	uint64_t bias; // From file offsets to runtime addresses.
	uint64_t words[6];
	struct stack_piece piece;
	struct raw_stack stack;
	struct event event;
	char text[256];
};

static void map_code(struct scene *scene, uint64_t start, uint64_t size, uint64_t file_offset,
		     const char *path)
{
	resolver_observe(scene->resolver,
			 &(struct event){EVENT_MAP, PID, .text = path,
					 .map = {.start = start, .size = size, .file_offset = file_offset}});
}

static int map_own_code(struct dl_phdr_info *info, size_t size, void *context)
{
	struct scene *scene = context;

	(void)size;
	for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
	     header++) {
		if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
			continue;
		scene->bias = info->dlpi_addr + header->p_vaddr - header->p_offset;
		map_code(scene, scene->bias + header->p_offset, header->p_memsz, header->p_offset,
			 "/proc/self/exe");
	}
	return 1;
}

static void use_depths(struct scene *scene, uint32_t user, uint32_t kernel)
{
	resolver_free(scene->resolver);
	scene->resolver = resolver_new(
		&(struct resolver_options){.stacks = {.user_depth = user, .kernel_depth = kernel}},
		scene->catalog);
	dl_iterate_phdr(map_own_code, scene);
	map_code(scene, JIT, 4096, 0, "//anon");
}

// root called linked, which called plain, which called leaf.
static int set_up(void **state)
{
	struct scene *scene = *state = NEW(struct scene);

	*scene = (struct scene){.catalog = catalog_new(),
				.words = {AT(plain_return), 0, AT(linked_return), 0, AT(root_return)},
				.piece = {SP, (const uint8_t *)scene->words, sizeof(scene->words)},
				.stack = {.pieces = &scene->piece, .piece_count = 1},
				.event = {EVENT_SAMPLE, PID, PID, .stack = &scene->stack}};
	register_set(&scene->stack.registers, REGISTER_IP, AT(leaf));
	register_set(&scene->stack.registers, REGISTER_SP, SP);
	register_set(&scene->stack.registers, REGISTER_FP, SP + FP_WORD * 8);
	use_depths(scene, USER_DEPTH_MAX, KERNEL_DEPTH_MAX);
	return 0;
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	resolver_free(scene->resolver);
	catalog_free(scene->catalog);
	free(scene);
	return 0;
}

static const char *name_of(const struct scene *scene, struct frame_key key)
{
	static const char *const ends[WALK_END_COUNT] = {
		[WALK_NO_RULE] = "[no rule]",       [WALK_SHORT_COPY] = "[short]",
		[WALK_UNREADABLE] = "[unreadable]", [WALK_DEPTH_LIMIT] = "[depth]",
		[WALK_TRACE_GAP] = "[gap]",         [WALK_NO_USER_STACK] = "[none]",
		[WALK_NO_BINARY] = "[no binary]",   [WALK_CHAIN_ENDED] = "[chain]",
		[WALK_STALE_MAPPINGS] = "[stale]"};
	uint64_t address = key.address + scene->bias;

	if (key.kind != FRAME_USER)
		return key.kind == FRAME_TRUNCATED ? ends[key.address]
		       : key.kind == FRAME_JIT     ? "jit"
						   : "kernel";
	return address == AT(leaf)                ? "leaf"
	       : address == AT(plain_return) - 1  ? "plain"
	       : address == AT(linked_return) - 1 ? "linked"
	       : address == AT(root_return) - 1   ? "root"
						  : "?";
}

// From the leaf.
static const char *resolved(struct scene *scene)
{
	const struct catalog *catalog = scene->catalog;
	int length = 0;

	*scene->text = '\0';
	for (stack_id id = resolver_stack(scene->resolver, &scene->event).stack; id;
	     id = catalog->stacks.items[id].caller)
		length += snprintf(
			scene->text + length, sizeof(scene->text) - length, "%s%s", length ? " " : "",
			name_of(scene, catalog->frames.items[catalog->stacks.items[id].frame].key));
	return scene->text;
}

static void use_chain(struct scene *scene, enum chain_origin origin, const uint64_t *chain, uint32_t count)
{
	scene->stack.origin = origin;
	scene->stack.user = chain;
	scene->stack.user_count = count;
}

static void a_whole_walk_tells_the_top_of_the_stack(void **state)
{
	struct scene *scene = *state;

	assert_string_equal(resolved(scene), "leaf plain linked root");
	assert_int_equal(resolver_stack(scene->resolver, &scene->event).top, SP + 5 * 8);
	register_forget(&scene->stack.registers, REGISTER_FP);
	assert_string_equal(resolved(scene), "leaf plain linked root");
}

static void each_early_end_has_its_reason(void **state)
{
	struct scene *scene = *state;

	scene->words[4] = AT(root_return) + 1;
	assert_string_equal(resolved(scene), "leaf plain linked [no rule]");
	scene->words[4] = 0;
	assert_string_equal(resolved(scene), "leaf plain linked [no rule]");
	scene->piece.size = 16;
	assert_string_equal(resolved(scene), "leaf plain [unreadable]");
	scene->stack.copy_is_cut = true;
	assert_string_equal(resolved(scene), "leaf plain [short]");
	assert_int_equal(resolver_stack(scene->resolver, &scene->event).top, 0);
	map_code(scene, AT(leaf), 1, 0, "/nonexistent");
	assert_string_equal(resolved(scene), "? [no binary]");
	scene->stack.registers.known = 0;
	assert_string_equal(resolved(scene), "[none]");
}

static void after_a_files_loss_only_a_stack_that_contradicts_its_mappings_is_cut(void **state)
{
	struct scene *scene = *state;

	scene->words[0] = 1;
	assert_string_equal(resolved(scene), "leaf [no rule]");
	resolver_observe(scene->resolver,
			 &(struct event){EVENT_LOSS, .time_ns = 5, .loss.mappings_until_ns = 5});
	assert_string_equal(resolved(scene), "[stale]");
	scene->words[0] = AT(plain_return);
	assert_string_equal(resolved(scene), "leaf plain linked root");

	resolver_observe(scene->resolver, &(struct event){EVENT_EXEC, PID, PID, .time_ns = 6});
	dl_iterate_phdr(map_own_code, scene);
	scene->words[0] = 1;
	assert_string_equal(resolved(scene), "leaf [no rule]");
}

static void jit_code_is_passed_by_its_frame_pointer(void **state)
{
	struct scene *scene = *state;

	scene->words[2] = JIT + 5;
	assert_string_equal(resolved(scene), "leaf plain jit root");
	scene->stack.registers.value[REGISTER_FP] = SP;
	assert_string_equal(resolved(scene), "leaf plain jit [no rule]");
}

static void a_jvm_is_cut_at_a_skipped_frame_until_it_shows_that_it_links_them(void **state)
{
	struct scene *scene = *state;
	// Two compiled frames have left FP at the interpreter's link, and the inner one has saved it.
	uint64_t skipping[14] = {JIT + 5, SP + 12 * 8, JIT + 9, [13] = AT(root_return)};
	const uint64_t linking[] = {JIT + 5, SP + 3 * 8, JIT + 9, 0, AT(root_return)};
	struct stack_piece skipping_piece = {SP, (const uint8_t *)skipping, sizeof(skipping)};

	scene->piece = skipping_piece;
	scene->stack.registers.value[REGISTER_FP] = SP + 12 * 8;
	assert_string_equal(resolved(scene), "leaf jit root");
	map_code(scene, 2 * JIT, 4096, 0, "/nonexistent/libjvm.so");
	assert_string_equal(resolved(scene), "leaf jit [no rule]");
	skipping[2] = 0;
	assert_string_equal(resolved(scene), "leaf jit root");
	skipping[2] = JIT + 9;
	assert_string_equal(resolved(scene), "leaf jit [no rule]");

	scene->piece = (struct stack_piece){SP, (const uint8_t *)linking, sizeof(linking)};
	scene->stack.registers.value[REGISTER_FP] = SP + 8;
	assert_string_equal(resolved(scene), "leaf jit jit root");
	scene->piece = skipping_piece;
	scene->stack.registers.value[REGISTER_FP] = SP + 12 * 8;
	assert_string_equal(resolved(scene), "leaf jit root");
}

static void depths_and_cookies_select_the_sides(void **state)
{
	struct scene *scene = *state;

	scene->stack.kernel = (const uint64_t[]){UINT64_MAX - 9, UINT64_MAX - 99};
	scene->stack.kernel_count = 2;
	use_depths(scene, 2, 1);
	assert_string_equal(resolved(scene), "kernel leaf plain [depth]");
	use_depths(scene, 0, 2);
	assert_string_equal(resolved(scene), "kernel kernel");
	use_depths(scene, 4, 2);
	scene->stack.cookie = 1;
	assert_string_equal(resolved(scene), "kernel kernel");
	scene->event.type = EVENT_USER_STACK;
	assert_string_equal(resolved(scene), "leaf plain linked root");
}

static void a_chain_is_whole_only_at_a_root(void **state)
{
	struct scene *scene = *state;
	const uint64_t chain[] = {AT(leaf), AT(linked_return), AT(root_return), 1};

	scene->stack.piece_count = 0;
	use_chain(scene, CHAIN_FRAME_POINTERS, chain, 4);
	assert_string_equal(resolved(scene), "leaf linked root");
	use_chain(scene, CHAIN_FRAME_POINTERS, chain, 2);
	assert_string_equal(resolved(scene), "leaf linked [chain]");
}

static void a_copy_completes_a_trace_only_where_they_agree(void **state)
{
	struct scene *scene = *state;

	scene->stack.chain_end = WALK_TRACE_GAP;
	use_chain(scene, CHAIN_PT, (const uint64_t[]){AT(leaf), AT(plain_return)}, 2);
	assert_string_equal(resolved(scene), "leaf plain linked root");
	use_chain(scene, CHAIN_PT, (const uint64_t[]){AT(leaf), AT(linked_return)}, 2);
	assert_string_equal(resolved(scene), "leaf linked [gap]");
}

static void frame_pointers_continue_a_short_copy_only_from_a_linked_frame(void **state)
{
	struct scene *scene = *state;
	const uint64_t chain[] = {AT(leaf), JIT + 5, JIT + 9, AT(plain_return), AT(root_return)};

	scene->words[2] = JIT + 5;
	scene->piece.size = 24;
	scene->stack.copy_is_cut = true;
	use_chain(scene, CHAIN_FRAME_POINTERS, chain, COUNT_OF(chain));
	assert_string_equal(resolved(scene), "leaf plain jit jit plain [short]");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(a_whole_walk_tells_the_top_of_the_stack),
		TEST(each_early_end_has_its_reason),
		TEST(after_a_files_loss_only_a_stack_that_contradicts_its_mappings_is_cut),
		TEST(jit_code_is_passed_by_its_frame_pointer),
		TEST(a_jvm_is_cut_at_a_skipped_frame_until_it_shows_that_it_links_them),
		TEST(depths_and_cookies_select_the_sides),
		TEST(a_chain_is_whole_only_at_a_root),
		TEST(a_copy_completes_a_trace_only_where_they_agree),
		TEST(frame_pointers_continue_a_short_copy_only_from_a_linked_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
