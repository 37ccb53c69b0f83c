// What the programs with a planted cause share: a queue, and the threads that any service has beside its
// trouble. Their names give nothing away, so that only evidence can tell what is idle.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "../workload.h"

enum { RUN_US = 700000 };

struct channel {
	pthread_mutex_t lock;
	pthread_cond_t has_some, has_room;
	int count, capacity;
};

#define CHANNEL(capacity)                                                                                    \
	{                                                                                                    \
		PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, capacity   \
	}

NAMED static void channel_in(struct channel *channel)
{
	pthread_mutex_lock(&channel->lock);
	while (channel->count == channel->capacity)
		pthread_cond_wait(&channel->has_room, &channel->lock);
	channel->count++;
	pthread_cond_signal(&channel->has_some);
	pthread_mutex_unlock(&channel->lock);
	STAY_ON_STACK();
}

NAMED static void channel_out(struct channel *channel)
{
	pthread_mutex_lock(&channel->lock);
	while (!channel->count)
		pthread_cond_wait(&channel->has_some, &channel->lock);
	channel->count--;
	pthread_cond_signal(&channel->has_room);
	pthread_mutex_unlock(&channel->lock);
	STAY_ON_STACK();
}

static void start_threads(int count, void *(*function)(void *))
{
	for (pthread_t thread; count--;)
		if (pthread_create(&thread, NULL, function, NULL) != 0)
			abort();
}

static struct channel chores = CHANNEL(100);

NAMED static void *spare_thread(void *unused)
{
	for (;; spin_us(50))
		channel_out(&chores);
	return unused;
}

NAMED static void *chore_thread(void *unused)
{
	for (;; channel_in(&chores))
		sleep_us(50000);
	return unused;
}

// Runs the scenario that the first argument names, beside a pool with little to do and a thread on a timer.
struct scenario {
	const char *name;
	void (*start)(void);
};

INLINED int run_scenario(const struct scenario *scenario, const char *name)
{
	while (strcmp(scenario->name, name) != 0)
		scenario++;
	start_threads(6, spare_thread);
	start_threads(1, chore_thread);
	scenario->start();
	sleep_us(RUN_US);
	return 0;
}
