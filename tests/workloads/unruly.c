// Does what could trip a profiler that stops threads or finds them by polling. Usage:
//   unruly signals COUNT   takes queued signals from a child while it spins; prints how many came
//   unruly churn SECONDS   starts and reaps short-lived threads and processes; prints how many went wrong
//   unruly crowd COUNT     that many threads sleep 200 ms at a time for a second
//   unruly exec            a second thread replaces the process with `sleep 0.3`
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

static volatile sig_atomic_t signal_count;

static void count_signal(int signal)
{
	(void)signal;
	signal_count++;
}

static NAMED long take_signals(long count)
{
	sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count_signal}, NULL);
	if (!fork()) {
		while (count) {
			count -= sigqueue(getppid(), SIGRTMIN, (union sigval){0}) == 0;
			spin_us(20);
		}
		_exit(0);
	}
	while (waitpid(-1, NULL, WNOHANG) == 0)
		spin_us(100);
	return signal_count;
}

static NAMED void *live_briefly(void *unused)
{
	spin_us(3000);
	return unused;
}

static NAMED long churn(long seconds)
{
	long wrong = 0;

	for (int64_t end_us = now_us() + seconds * 1000000; now_us() < end_us;) {
		pthread_t thread;
		int status;

		if (!fork()) {
			pthread_create(&thread, NULL, live_briefly, NULL);
			spin_us(2000 + now_us() % 12000);
			execl("/bin/sh", "sh", "-c", "exit 5", NULL);
		}
		wrong += pthread_create(&thread, NULL, live_briefly, NULL) || pthread_join(thread, NULL);
		wrong += wait(&status) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != 5;
	}
	return wrong;
}

static NAMED void *doze(void *unused)
{
	for (int64_t end_us = now_us() + 1000000; now_us() < end_us;)
		sleep_us(200000);
	return unused;
}

static NAMED long crowd(long count)
{
	static pthread_t threads[10000];

	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, doze, NULL))
			exit(1);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return count;
}

static NAMED void *replace_process(void *unused)
{
	spin_us(150000);
	execlp("sleep", "sleep", "0.3", NULL);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		return pthread_create(&thread, NULL, replace_process, NULL) || pause();
	long (*act)(long) = !strcmp(argv[1], "signals") ? take_signals
			    : !strcmp(argv[1], "churn") ? churn
							: crowd;

	printf("%ld\n", act(atol(argv[2])));
	return 0;
}
