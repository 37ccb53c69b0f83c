// Hangs in every way that `dwell stacks` explains. Says "ready", and never ends.
// Usage: deadlock [spin], where one more thread keeps running.
#include <pthread.h>
#include <sys/prctl.h>

#include "workload.h"

pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER, journal_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t robust_lock, inheriting_lock, patient_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_hold_one;

static NAMED void *transfer(void *unused)
{
	pthread_mutex_lock(&accounts_lock);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&journal_lock);
	return unused;
}

static NAMED void *audit(void *unused)
{
	pthread_mutex_lock(&journal_lock);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&accounts_lock);
	return unused;
}

static NAMED void *take_mutex(void *mutex)
{
	pthread_mutex_lock(mutex);
	return NULL;
}

static NAMED void *read_table(void *unused)
{
	pthread_rwlock_rdlock(&table_lock);
	return unused;
}

static NAMED void *write_table(void *unused)
{
	pthread_rwlock_wrlock(&table_lock);
	return unused;
}

// It waits for itself, but not for ever.
static NAMED void *give_up_later(void *unused)
{
	pthread_mutex_lock(&patient_lock);
	pthread_mutex_timedlock(&patient_lock, &(struct timespec){.tv_sec = time(NULL) + 3600});
	return unused;
}

static NAMED void *idle(void *unused)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	pthread_cond_wait(&never, &lock);
	return unused;
}

static NAMED void *keep_running(void *unused)
{
	spin_us(INT32_MAX);
	return unused;
}

static pthread_t start(const char *name, void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument) || pthread_setname_np(thread, name))
		exit(1);
	return thread;
}

static void hold_special_locks(void)
{
	pthread_mutexattr_t robust, inheriting;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust_lock, &robust);
	pthread_mutex_lock(&robust_lock);
	pthread_mutexattr_init(&inheriting);
	pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting_lock, &inheriting);
	pthread_mutex_lock(&inheriting_lock);
	pthread_rwlock_wrlock(&table_lock);
}

int main(int argc, char **argv)
{
	(void)argv;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	pthread_barrier_init(&both_hold_one, NULL, 2);
	hold_special_locks();
	pthread_t first = start("transfer", transfer, NULL);
	start("audit", audit, NULL);
	start("robust", take_mutex, &robust_lock);
	start("inheriting", take_mutex, &inheriting_lock);
	start("reader", read_table, NULL);
	start("writer", write_table, NULL);
	start("patient", give_up_later, NULL);
	for (int i = 0; i < 3; i++)
		start("idle", idle, NULL);
	start("a) R 1\n\033[2J\xff", idle, NULL);
	if (argc > 1)
		start("spinner", keep_running, NULL);
	say_ready();
	pthread_join(first, NULL);
	return 1;
}
