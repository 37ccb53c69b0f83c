// One thread holds a mutex for 20 ms at a time. Three hold it briefly, and so cause most wake-ups.
#include <pthread.h>
#include <stdatomic.h>

#include "workload.h"

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int finished;

NAMED static void rebuild_table(void)
{
	pthread_mutex_lock(&table_lock);
	spin_us(20000);
	pthread_mutex_unlock(&table_lock);
	STAY_ON_STACK();
}

NAMED static void look_up(void)
{
	pthread_mutex_lock(&table_lock);
	spin_us(5);
	pthread_mutex_unlock(&table_lock);
	STAY_ON_STACK();
}

NAMED static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "reader");
	while (!finished) {
		look_up();
		sleep_us(200);
	}
	return unused;
}

int main(void)
{
	pthread_t readers[3];

	for (int i = 0; i < 3; i++)
		pthread_create(&readers[i], NULL, serve, NULL);
	for (int round = 0; round < 40; round++) {
		rebuild_table();
		sleep_us(3000);
	}
	finished = 1;
	for (int i = 0; i < 3; i++)
		pthread_join(readers[i], NULL);
	return 0;
}
