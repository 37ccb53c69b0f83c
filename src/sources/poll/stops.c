// Stops running threads for a moment with ptrace.
#include "sources/poll/stops.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/number.h"
#include "base/thread.h"
#include "os/procfs.h"

#define REAP (WEXITED | WNOHANG | __WALL)
#define PEEK (REAP | WNOWAIT)

enum { REAPER_PAUSE_US = 10000 };

static bool is_death(const siginfo_t *news)
{
	return news->si_pid && news->si_code != CLD_TRAPPED;
}

// An exec waits until the threads that it has killed are reaped, and a request for its own thread waits for
// the exec. If the tracer alone reaped, the target and dwell would wait for each other for ever.
static void *reap_threads(void *context)
{
	struct stops *stops = context;

	for (; stops->is_reaping; usleep(REAPER_PAUSE_US)) {
		pthread_mutex_lock(&stops->lock);
		vector_for_each (stop, &stops->pending) {
			siginfo_t news = {0};

			if (stop->tid != stop->pid && waitid(P_PID, stop->tid, &news, PEEK) == 0 &&
			    is_death(&news))
				waitid(P_PID, stop->tid, &news, REAP);
		}
		pthread_mutex_unlock(&stops->lock);
	}
	return NULL;
}

bool stops_start(struct stops *stops, struct error *err)
{
	stops->is_reaping = true;
	if (!thread_start(&stops->reaper, reap_threads, stops, err))
		stops->is_reaping = false;
	return stops->is_reaping;
}

void stops_end(struct stops *stops)
{
	if (atomic_exchange(&stops->is_reaping, false))
		pthread_join(stops->reaper, NULL);
	vector_free(&stops->pending);
}

bool stops_request(struct stops *stops, int32_t pid, int32_t tid)
{
	uint64_t asked_ns = monotonic_ns();

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
		return false;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	pthread_mutex_lock(&stops->lock);
	vector_push(&stops->pending, (struct stop){.pid = pid, .tid = tid, .asked_ns = asked_ns});
	pthread_mutex_unlock(&stops->lock);
	return true;
}

bool stops_is_pending(const struct stops *stops, int32_t tid)
{
	vector_for_each (stop, &stops->pending)
		if (stop->tid == tid)
			return true;
	return false;
}

// The stop is never waited for, as that would take a pending signal out of the kernel's hands.
static bool release_if_stopped(struct stops *stops, struct stop *stop)
{
	struct registers registers;
	siginfo_t cause;

	if (ptrace(PTRACE_GETSIGINFO, stop->tid, NULL, &cause) != 0)
		return false;

	long signal = cause.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : cause.si_signo;

	if (stopped_examine(stop->tid, &registers, &stop->place))
		stops->stopped(stops->context, stop, &registers);
	return ptrace(PTRACE_DETACH, stop->tid, NULL, (void *)signal) == 0;
}

static bool is_own_child(const struct stop *stop)
{
	struct procfs_stat stat;

	return stop->tid == stop->pid && procfs_read_stat(stop->pid, stop->tid, &stat) &&
	       stat.parent_pid == getpid();
}

// A traced thread's parent hears of its exit only after the tracer has.
static bool release_if_ended(struct stop *stop)
{
	siginfo_t end = {0};

	if (waitid(P_PID, stop->tid, &end, PEEK | __WNOTHREAD) != 0) {
		// It is gone, unless it called exec and so took its leader's ID, perhaps before the
		// interrupt.
		bool was_leader = stop->tid == stop->pid;

		stop->tid = stop->pid;
		return was_leader || ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL) != 0;
	}
	// An exec can swallow the interrupt, which would leave the thread traced for good.
	if (!end.si_pid && monotonic_ns() - stop->asked_ns > NS_PER_MS)
		ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL);
	if (!is_death(&end))
		return false;
	if (!is_own_child(stop))
		waitid(P_PID, stop->tid, &end, REAP);
	return true;
}

void stops_collect(struct stops *stops)
{
	size_t kept = 0;

	// Not under the lock: reading a process can wait for its exec, which may be waiting for the reaper.
	vector_for_each (stop, &stops->pending)
		stop->is_over = release_if_stopped(stops, stop) || release_if_ended(stop);
	pthread_mutex_lock(&stops->lock);
	vector_for_each (stop, &stops->pending)
		if (!stop->is_over)
			stops->pending.items[kept++] = *stop;
	stops->pending.count = kept;
	pthread_mutex_unlock(&stops->lock);
}
