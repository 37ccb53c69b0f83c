// The poll back end's accounts, against a simulated scheduler whose true times are known.
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "sources/poll/time_accounting.h"
#include "support/unit.h"

#define TICK_NS (4 * NS_PER_MS)
#define US(count) ((count)*NS_PER_US)

struct world {
	struct account account;
	uint64_t now_ns, next_poll_ns, poll_interval_ns;
	uint64_t true_ns[STATE_COUNT];
	struct thread_poll kernel; // What procfs would show.
	enum thread_state state;
	unsigned seed;

	struct totals_event totals;
	uint64_t stamp_ns, given_ns[STATE_COUNT], longest_exact_ns;
};

static void take_event(void *context, const struct event *event)
{
	struct world *world = context;
	const uint64_t *ns = event->totals.state_ns;

	assert_true(event->time_ns >= world->stamp_ns && event->time_ns <= world->now_ns);
	world->stamp_ns = event->time_ns;
	if (event->type == EVENT_TOTALS) {
		assert_int_equal(ns[STATE_RUNNING] + ns[STATE_RUNNABLE] + ns[STATE_BLOCKED],
				 event->totals.since_ns);
		for (enum thread_state state = 0; state < STATE_COUNT; state++)
			assert_true(ns[state] >= world->totals.state_ns[state]);
		world->totals = event->totals;
		return;
	}
	world->given_ns[STATE_BLOCKED] += event->wait.blocked.weight_ns;
	world->given_ns[STATE_RUNNABLE] += event->wait.runnable.weight_ns;
	if (event->wait.blocked.exact)
		world->longest_exact_ns = MAX(world->longest_exact_ns, event->wait.blocked.weight_ns);
}

static void begin(struct world *world, unsigned seed, uint64_t poll_interval_ns)
{
	*world = (struct world){.account = {.sink = {take_event, world}, .wait_threshold_ns = NS_PER_MS},
				.poll_interval_ns = poll_interval_ns,
				.seed = seed};
	account_start(&world->account, &world->kernel);
}

static void poll(struct world *world)
{
	world->kernel.time_ns = world->now_ns;
	if (account_still_waiting(&world->account, &world->kernel))
		return;
	if (account_is_waiting(&world->account))
		account_end_wait(&world->account, &world->kernel);
	if (world->state == STATE_BLOCKED)
		account_begin_wait(&world->account, &world->kernel);
	else
		account_awake(&world->account, &world->kernel);
}

static void switch_to(struct world *world, enum thread_state state)
{
	world->kernel.counters.running_ns = world->true_ns[STATE_RUNNING];
	world->kernel.waits += state == STATE_BLOCKED;
	if (state == STATE_RUNNING) {
		world->kernel.counters.runnable_ns = world->true_ns[STATE_RUNNABLE];
		world->kernel.counters.arrivals++;
	}
	world->state = state;
}

static void spend(struct world *world, enum thread_state state, uint64_t ns)
{
	uint64_t start_ns = world->now_ns, end_ns = start_ns + ns;

	switch_to(world, state);
	while (world->next_poll_ns < end_ns) {
		world->now_ns = world->next_poll_ns;
		if (state == STATE_RUNNING)
			world->kernel.counters.running_ns =
				world->true_ns[state] +
				saturating_sub(world->now_ns / TICK_NS * TICK_NS, start_ns);
		poll(world);
		world->next_poll_ns += world->poll_interval_ns * (75 + rand_r(&world->seed) % 50) / 100;
	}
	world->now_ns = end_ns;
	world->true_ns[state] += ns;
}

// Ends in a moment's work, and checks that the totals are true and all blocked time was handed out.
static void end(struct world *world, uint64_t tolerance_ns)
{
	switch_to(world, STATE_RUNNING);
	world->kernel.time_ns = world->now_ns;
	if (account_is_waiting(&world->account))
		account_end_wait(&world->account, &world->kernel);
	account_close(&world->account, &world->kernel);
	assert_int_equal(world->totals.since_ns, world->now_ns);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		assert_in_range(world->totals.state_ns[state],
				saturating_sub(world->true_ns[state], tolerance_ns),
				world->true_ns[state] + tolerance_ns);
	assert_int_equal(world->given_ns[STATE_BLOCKED], world->totals.state_ns[STATE_BLOCKED]);
	assert_true(world->given_ns[STATE_RUNNABLE] <= world->totals.state_ns[STATE_RUNNABLE]);
}

static void a_long_wait_among_short_ones_is_exact_to_a_poll(void **state)
{
	struct world world;

	(void)state;
	begin(&world, 1, NS_PER_MS);
	for (int i = 0; i < 20000; i++) {
		spend(&world, STATE_RUNNING, US(20));
		spend(&world, STATE_BLOCKED, i == 9000 ? 2 * NS_PER_S : US(30));
		spend(&world, STATE_RUNNABLE, US(5));
	}
	end(&world, US(100));
	assert_in_range(world.longest_exact_ns, 2 * NS_PER_S - US(2500), 2 * NS_PER_S + US(1250));
}

static void waiting_for_a_cpu_after_a_wake_is_not_blocked(void **state)
{
	struct world world;

	(void)state;
	begin(&world, 2, NS_PER_MS);
	spend(&world, STATE_RUNNING, US(300));
	spend(&world, STATE_BLOCKED, US(10000));
	spend(&world, STATE_RUNNABLE, US(90000));
	spend(&world, STATE_RUNNING, US(20000));
	end(&world, US(1250));
	assert_in_range(world.longest_exact_ns, US(9000), US(11250));
}

static void stolen_time_is_not_a_wait(void **state)
{
	struct world world;

	(void)state;
	begin(&world, 3, NS_PER_MS);
	spend(&world, STATE_RUNNING, NS_PER_S);
	spend(&world, STATE_LOST, US(200000));
	spend(&world, STATE_BLOCKED, US(10000));
	world.true_ns[STATE_RUNNING] += TAKE_AS(world.true_ns[STATE_LOST], 0);
	assert_in_range(world.totals.state_ns[STATE_RUNNING], world.true_ns[STATE_RUNNING] - US(1250),
			world.true_ns[STATE_RUNNING]);
	assert_int_equal(world.totals.state_ns[STATE_BLOCKED], 0);
}

static void totals_do_not_drift_in_any_life(void **state)
{
	struct world world;

	(void)state;
	for (unsigned seed = 0; seed < 200; seed++) {
		uint64_t scale_ns = US(10) << seed % 11;

		begin(&world, seed, NS_PER_MS << seed % 4);
		for (int i = 0; i < 1000; i++) {
			spend(&world, STATE_RUNNING, 1 + rand_r(&world.seed) % scale_ns);
			if (rand_r(&world.seed) % 4)
				spend(&world, STATE_BLOCKED, 1 + rand_r(&world.seed) % (3 * scale_ns));
			spend(&world, STATE_RUNNABLE, 1 + rand_r(&world.seed) % scale_ns);
		}
		end(&world, 2 * TICK_NS);
	}
}

static void a_thread_that_is_starved_to_the_end_was_runnable(void **state)
{
	struct world world;

	(void)state;
	begin(&world, 1, NS_PER_MS);
	switch_to(&world, STATE_RUNNABLE);
	for (; world.now_ns < 300 * NS_PER_MS; world.now_ns += NS_PER_MS)
		poll(&world);
	poll(&world);
	account_close(&world.account, &world.kernel);
	assert_int_equal(world.totals.state_ns[STATE_RUNNABLE], 300 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_wait_among_short_ones_is_exact_to_a_poll),
		cmocka_unit_test(waiting_for_a_cpu_after_a_wake_is_not_blocked),
		cmocka_unit_test(stolen_time_is_not_a_wait),
		cmocka_unit_test(a_thread_that_is_starved_to_the_end_was_runnable),
		cmocka_unit_test(totals_do_not_drift_in_any_life),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
