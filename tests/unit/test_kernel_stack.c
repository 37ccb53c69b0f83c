// Telling who caused a wake-up from the kernel stack that it was made on.
#include "session/kernel_stack.h"
#include "session/stack_resolver.h"
#include "support/unit.h"

// Functions from the root, between spaces.
static enum waker_kind waker_of(const char *functions)
{
	AUTO(profile) struct profile *profile = profile_new();
	struct catalog *catalog = profile->catalog;
	AUTO(resolver) struct resolver *resolver = resolver_new(&(struct resolver_options){0}, catalog);
	AUTO(symbolizer)
	struct symbolizer *symbolizer =
		symbolizer_new(&(struct symbolizer_options){0}, resolver, catalog, &profile->info);
	AUTO_FREE char *copy = copy_string(functions);
	stack_id stack = 0;
	char *rest = NULL;

	for (char *name = strtok_r(copy, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
		stack = catalog_stack(catalog, stack, catalog_kernel_function(catalog, name));
	return kernel_stack_waker(catalog, symbolizer, &stack);
}

static void work_that_a_thread_only_hosts_is_not_its_own(void **state)
{
	(void)state;
	assert_int_equal(waker_of("vfs_read asm_sysvec_apic_timer_interrupt hrtimer_wakeup"), WAKER_TIMER);
	assert_int_equal(waker_of("tcp_sendmsg do_softirq run_timer_softirq call_timer_fn"), WAKER_TIMER);
	assert_int_equal(waker_of("tcp_sendmsg do_softirq blk_done_softirq bio_endio"), WAKER_DISK);
	assert_int_equal(waker_of("tcp_sendmsg do_softirq rcu_core complete"), WAKER_INTERRUPT);
	assert_int_equal(waker_of("el0_interrupt gic_handle_irq hrtimer_wakeup"), WAKER_TIMER);
	assert_int_equal(waker_of("el0_interrupt do_notify_resume get_signal do_exit"), WAKER_THREAD);
}

static void a_send_over_loopback_is_the_senders(void **state)
{
	(void)state;
	assert_int_equal(waker_of("tcp_sendmsg do_softirq net_rx_action sock_def_readable"), WAKER_THREAD);
	assert_int_equal(waker_of("tcp_sendmsg do_softirq call_on_irq_stack net_rx_action"), WAKER_THREAD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(work_that_a_thread_only_hosts_is_not_its_own),
		cmocka_unit_test(a_send_over_loopback_is_the_senders),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
