// Services whose threads hold one another up. Usage: threads SCENARIO
#include <semaphore.h>

#include "service.h"

static struct channel jobs = CHANNEL(1000);

NAMED static void *source_thread(void *unused)
{
	for (;; channel_in(&jobs))
		sleep_us(5000);
	return unused;
}

NAMED static void *unrelated_thread(void *unused)
{
	for (;;)
		spin_us(1000);
	return unused;
}

// Eight threads share one connection.
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_changed = PTHREAD_COND_INITIALIZER;
static bool is_lent;

NAMED static void pool_enter(void)
{
	pthread_mutex_lock(&pool_lock);
	while (is_lent)
		pthread_cond_wait(&pool_changed, &pool_lock);
	is_lent = true;
	pthread_mutex_unlock(&pool_lock);
	STAY_ON_STACK();
}

NAMED static void pool_leave(void)
{
	pthread_mutex_lock(&pool_lock);
	is_lent = false;
	pthread_cond_signal(&pool_changed);
	pthread_mutex_unlock(&pool_lock);
	STAY_ON_STACK();
}

NAMED static void run_query(void)
{
	sleep_us(4000);
}

NAMED static void *pool_user(void *unused)
{
	for (;; spin_us(100)) {
		pool_enter();
		run_query();
		pool_leave();
	}
	return unused;
}

static void start_pool(void)
{
	start_threads(8, pool_user);
	start_threads(1, unrelated_thread);
}

// The thread that has the connection takes it again at once, and so never waits.
NAMED static void *greedy_user(void *unused)
{
	for (;;) {
		pool_enter();
		run_query();
		pool_leave();
	}
	return unused;
}

static void start_greedy(void)
{
	start_threads(6, greedy_user);
}

// Workers that wait for jobs, and inside each job for a semaphore.
static sem_t seats;

NAMED static void find_seat(void)
{
	sem_wait(&seats);
	STAY_ON_STACK();
}

NAMED static void render(void)
{
	find_seat();
	sleep_us(11000);
	sem_post(&seats);
	STAY_ON_STACK();
}

NAMED static void *render_thread(void *unused)
{
	for (;; render())
		channel_out(&jobs);
	return unused;
}

static void start_semaphore(void)
{
	sem_init(&seats, 0, 2);
	start_threads(24, render_thread);
	start_threads(1, source_thread);
}

// Workers that sleep inside each job.
NAMED static void try_again_later(void)
{
	sleep_us(10000);
}

NAMED static void deliver(void)
{
	spin_us(200);
	try_again_later();
	STAY_ON_STACK();
}

NAMED static void *delivery_thread(void *unused)
{
	for (;; deliver())
		channel_out(&jobs);
	return unused;
}

static void start_sleep(void)
{
	start_threads(8, delivery_thread);
	start_threads(1, source_thread);
}

// Workers that ask one slow thread for something inside each job.
static struct channel questions = CHANNEL(1000), answers = CHANNEL(1000);

NAMED static void ask_oracle(void)
{
	channel_in(&questions);
	channel_out(&answers);
	STAY_ON_STACK();
}

NAMED static void price_order(void)
{
	spin_us(200);
	ask_oracle();
	STAY_ON_STACK();
}

NAMED static void *order_thread(void *unused)
{
	for (;; price_order())
		channel_out(&jobs);
	return unused;
}

NAMED static void ponder(void)
{
	sleep_us(5500);
}

NAMED static void *oracle_thread(void *unused)
{
	for (;; channel_in(&answers)) {
		channel_out(&questions);
		ponder();
	}
	return unused;
}

static void start_oracle(void)
{
	start_threads(20, order_thread);
	start_threads(1, oracle_thread);
	start_threads(1, source_thread);
}

// A pipeline whose middle stage is slow.
static struct channel raw = CHANNEL(2), cooked = CHANNEL(2);

NAMED static void *first_stage(void *unused)
{
	for (;; channel_in(&raw))
		spin_us(100);
	return unused;
}

NAMED static void transcode(void)
{
	spin_us(4000);
}

NAMED static void *middle_stage(void *unused)
{
	for (;; channel_in(&cooked)) {
		channel_out(&raw);
		transcode();
	}
	return unused;
}

NAMED static void *last_stage(void *unused)
{
	for (;; spin_us(100))
		channel_out(&cooked);
	return unused;
}

static void start_pipeline(void)
{
	start_threads(1, first_stage);
	start_threads(1, middle_stage);
	start_threads(3, last_stage);
}

// A thread on a timer holds the lock that each job needs.
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

NAMED static void reload_cache(void)
{
	pthread_mutex_lock(&cache_lock);
	sleep_us(60000);
	pthread_mutex_unlock(&cache_lock);
	STAY_ON_STACK();
}

NAMED static void *reload_thread(void *unused)
{
	for (;; reload_cache())
		sleep_us(60000);
	return unused;
}

NAMED static void look_up(void)
{
	pthread_mutex_lock(&cache_lock);
	pthread_mutex_unlock(&cache_lock);
	spin_us(100);
}

NAMED static void *look_up_thread(void *unused)
{
	for (;; look_up())
		channel_out(&jobs);
	return unused;
}

static void start_holder(void)
{
	start_threads(8, look_up_thread);
	start_threads(1, reload_thread);
	start_threads(1, source_thread);
}

// Workers that take turns, under a mutex, at waiting for the next job. The time goes to the jobs.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

NAMED static void checksum(void)
{
	spin_us(1500);
}

NAMED static void *turn_thread(void *unused)
{
	for (;; checksum()) {
		pthread_mutex_lock(&turn);
		channel_out(&jobs);
		pthread_mutex_unlock(&turn);
	}
	return unused;
}

static void start_turns(void)
{
	start_threads(8, turn_thread);
	start_threads(1, source_thread);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"pool", start_pool},     {"greedy", start_greedy}, {"semaphore", start_semaphore},
		{"sleep", start_sleep},   {"oracle", start_oracle}, {"pipeline", start_pipeline},
		{"holder", start_holder}, {"turns", start_turns}};

	return run_scenario(scenarios, argv[argc - 1]);
}
