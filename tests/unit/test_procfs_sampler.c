// The bounds of stack copies, on made-up stacks in this process.
#include <sys/mman.h>
#include <sys/resource.h>

#include "sources/procfs_sampler.h"
#include "support/unit.h"

enum {
	PAGE = 65536,        // A whole number of pages of any size.
	GUARD_INSTALL = 102, // MADV_GUARD_INSTALL, from Linux 6.13
};

struct story {
	struct procfs_sampler *sampler;
	uint64_t bottom, top;
};

// A stack of twice the limit, between two pages that cannot be read.
static int set_up(void **state)
{
	static struct story story;
	char *memory =
		mmap(NULL, 2 * STACK_COPY_MAX + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	story = (struct story){procfs_sampler_new(&(struct stack_options){.user_depth = 1}),
			       (uintptr_t)memory + PAGE, (uintptr_t)memory + PAGE + 2 * STACK_COPY_MAX};
	*state = &story;
	return mprotect(memory + PAGE, 2 * STACK_COPY_MAX, PROT_READ | PROT_WRITE);
}

static int tear_down(void **state)
{
	procfs_sampler_free(((struct story *)*state)->sampler);
	return 0;
}

static struct raw_stack copy_from(const struct story *story, uint64_t sp)
{
	struct raw_stack stack = {0};

	register_set(&stack.registers, REGISTER_SP, sp);
	procfs_sampler_copy_stack(story->sampler, getpid(), getpid(), &stack);
	return stack;
}

static void assert_piece(const struct raw_stack *stack, size_t index, uint64_t start, uint64_t end)
{
	assert_true(index < stack->piece_count);
	assert_int_equal(stack->pieces[index].address, start);
	assert_int_equal(stack->pieces[index].size, end - start);
	assert_memory_equal(stack->pieces[index].bytes, (void *)start, end - start);
}

static void a_copy_runs_from_the_red_zone_to_the_top_or_the_limit(void **state)
{
	const struct story *story = *state;

	memset((void *)(story->top - 600), 7, 600);

	struct raw_stack stack = copy_from(story, story->top - 800);

	assert_piece(&stack, 0, story->top - 800 - RED_ZONE_BYTES, story->top);
	assert_false(stack.copy_is_cut || architecture_is_32_bit(stack.registers.architecture));
	stack = copy_from(story, story->bottom + 8);
	assert_piece(&stack, 0, story->bottom, story->bottom + STACK_COPY_MAX);
	assert_true(stack.copy_is_cut);
	stack = copy_from(story, story->bottom + 8);
	assert_true(stack.copy_is_cut && stack.pieces[0].size < STACK_COPY_MAX);
	assert_int_equal(copy_from(story, 4096).piece_count, 0);
}

static void a_learned_top_holds_until_it_is_forgotten(void **state)
{
	const struct story *story = *state;
	uint64_t sp = story->top - 10 * PAGE;

	procfs_sampler_learn_stack_top(story->sampler, getpid(), sp, sp + 512);

	struct raw_stack stack = copy_from(story, sp - 64);

	assert_piece(&stack, 0, sp - 64 - RED_ZONE_BYTES, sp + 512);
	stack = copy_from(story, sp + PAGE);
	assert_piece(&stack, 0, sp + PAGE - RED_ZONE_BYTES, story->top);
	procfs_sampler_forget(story->sampler, getpid());
	stack = copy_from(story, sp);
	assert_piece(&stack, 0, sp - RED_ZONE_BYTES, story->top);
}

static void an_unreadable_page_is_a_gap(void **state)
{
	const struct story *story = *state;
	uint64_t hole = story->top - 3 * PAGE;

	if (madvise((void *)hole, PAGE, GUARD_INSTALL) != 0) {
		print_message("this kernel has no guard pages within a mapping\n");
		skip();
	}

	struct raw_stack stack = copy_from(story, hole - 256);

	assert_piece(&stack, 0, hole - 256 - RED_ZONE_BYTES, hole);
	assert_piece(&stack, 1, hole + PAGE, story->top);
}

static void a_missing_thread_is_gone(void **state)
{
	const struct story *story = *state;
	struct procfs_sample procfs_sample;

	assert_int_equal(procfs_sampler_read(story->sampler, getpid(), INT32_MAX, &procfs_sample),
			 PROCFS_SAMPLE_GONE);
}

static void a_lack_of_descriptors_is_not_taken_for_an_exit(void **state)
{
	const struct story *story = *state;
	struct procfs_sample procfs_sample;
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});

	enum procfs_sample_result result =
		procfs_sampler_read(story->sampler, getpid(), getpid(), &procfs_sample);

	setrlimit(RLIMIT_NOFILE, &limit);
	assert_int_equal(result, PROCFS_SAMPLE_REFUSED);
}

#define STORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(a_copy_runs_from_the_red_zone_to_the_top_or_the_limit),
		STORY(a_learned_top_holds_until_it_is_forgotten),
		STORY(an_unreadable_page_is_a_gap),
		STORY(a_missing_thread_is_gone),
		STORY(a_lack_of_descriptors_is_not_taken_for_an_exit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
