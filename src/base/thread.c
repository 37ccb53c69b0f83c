// A thread inherits its signal mask, so the mask is set around its creation.
#include "base/thread.h"

#include <errno.h>
#include <signal.h>

bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context, struct error *err)
{
	sigset_t blocked, before;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS); // Blocked, it would end the process instead of running its handler.
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int code = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = code;
	return !code || fail_errno(err, "starting a thread");
}
