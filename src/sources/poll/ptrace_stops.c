// Stops running threads for a moment with ptrace.
#include "sources/poll/ptrace_stops.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/number.h"
#include "base/thread.h"
#include "os/procfs.h"

#define REAP (WEXITED | WNOHANG | __WALL)
#define PEEK (REAP | WNOWAIT)

// How long a SIGSTOP of dwell can hold a thread. Collecting comes every few hundred microseconds otherwise.
#define RESCUE_AFTER_NS (50 * NS_PER_MS)

enum { REAPER_PAUSE_US = 10000 }; // The longest that an exec which kills a traced thread is held up.

static const int job_control_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU};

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
	struct sigevent rescue = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
	sigset_t blocked;

	if (timer_create(CLOCK_MONOTONIC, &rescue, &stops->rescue_timer) != 0)
		return fail_errno(err, "making a timer");
	stops->is_reaping = true;
	if (!thread_start(&stops->reaper, reap_threads, stops, err)) {
		stops->is_reaping = false;
		timer_delete(stops->rescue_timer);
		return false;
	}
	// dwell's other threads block every signal.
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	sigemptyset(&stops->deferred_signals);
	for (size_t i = 0; i < COUNT_OF(job_control_signals); i++)
		if (!sigismember(&blocked, job_control_signals[i]))
			sigaddset(&stops->deferred_signals, job_control_signals[i]);
	pthread_sigmask(SIG_BLOCK, &stops->deferred_signals, NULL);
	return true;
}

void stops_end(struct stops *stops)
{
	if (!atomic_exchange(&stops->is_reaping, false))
		return;
	pthread_join(stops->reaper, NULL);
	vector_free(&stops->pending);
	timer_delete(stops->rescue_timer);
	stops->rescue_armed_ns = 0;
	pthread_sigmask(SIG_UNBLOCK, &stops->deferred_signals, NULL);
}

bool stops_defer_a_suspension(const struct stops *stops)
{
	sigset_t pending;

	if (!stops->is_reaping || sigpending(&pending) != 0)
		return false;
	sigandset(&pending, &pending, &stops->deferred_signals);
	return !sigisemptyset(&pending);
}

// Puts the timer off while any thread is traced, and turns it off when none is.
static void set_rescue_timer(struct stops *stops, bool is_tracing)
{
	uint64_t now_ns = is_tracing ? monotonic_ns() : 0;
	struct itimerspec delay = {0};

	// It repeats, as dwell may be stopped again before it has collected.
	if (is_tracing)
		delay.it_value = delay.it_interval = (struct timespec){.tv_nsec = RESCUE_AFTER_NS};
	if (is_tracing ? now_ns - stops->rescue_armed_ns < RESCUE_AFTER_NS / 4 : !stops->rescue_armed_ns)
		return;
	timer_settime(stops->rescue_timer, 0, &delay, NULL);
	stops->rescue_armed_ns = now_ns;
}

bool stops_request(struct stops *stops, int32_t pid, int32_t tid)
{
	uint64_t asked_ns = monotonic_ns();

	set_rescue_timer(stops, true);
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

	if (stopped_examine(stop->tid, &registers, &stop->stopped_in))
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
static bool release_if_ended(struct stops *stops, struct stop *stop)
{
	siginfo_t end = {0};

	if (waitid(P_PID, stop->tid, &end, PEEK | __WNOTHREAD) != 0) {
		// It is gone, unless it called exec and so took its leader's ID, perhaps before the
		// interrupt.
		bool was_leader = stop->tid == stop->pid;

		// The reaper must not see the ID change after its check, or it could reap the leader.
		pthread_mutex_lock(&stops->lock);
		stop->tid = stop->pid;
		pthread_mutex_unlock(&stops->lock);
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
		stop->is_over = release_if_stopped(stops, stop) || release_if_ended(stops, stop);
	pthread_mutex_lock(&stops->lock);
	vector_for_each (stop, &stops->pending)
		if (!stop->is_over)
			stops->pending.items[kept++] = *stop;
	stops->pending.count = kept;
	pthread_mutex_unlock(&stops->lock);
	set_rescue_timer(stops, kept > 0);
}
