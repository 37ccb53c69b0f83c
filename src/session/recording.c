// The life of a live run: its command, its signals and its end.
#include "session/recording.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "base/number.h"
#include "os/command.h"
#include "session/backend_choice.h"
#include "sources/attach.h"

struct recording {
	struct recording_options options;
	struct command *command;
	int32_t command_pid;
	struct source *source;
	struct session *session;
	struct round_hook hook;
	char *note;

	int signal_fd, timer_fd;
	int wake_fd; // Readable when either of those is.
	bool interrupted, has_sigusr2;
};

static bool records_command(const struct recording *recording)
{
	return recording->options.record.target.kind == TARGET_COMMAND;
}

static bool watch(int epoll_fd, int fd)
{
	return fd >= 0 &&
	       epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static bool take_over_signals(struct recording *recording, struct error *err)
{
	static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
	struct sigaction before;
	sigset_t signals;

	// A closed pipe or a file size limit must be an error that dwell can report.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(handled); i++)
		sigaddset(&signals, handled[i]);
	if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler == SIG_IGN)
		sigdelset(&signals, SIGHUP); // nohup
	if (recording->options.takes_sigusr2)
		sigaddset(&signals, SIGUSR2);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	recording->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	recording->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	recording->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (!watch(recording->wake_fd, recording->signal_fd) ||
	    !watch(recording->wake_fd, recording->timer_fd))
		return fail_errno(err, "preparing for signals");
	return true;
}

static void raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

static bool hold_command(struct recording *recording, int *status, struct error *err)
{
	struct recording_options *options = &recording->options;

	if (!options->command)
		return true;
	recording->command = command_hold(&(struct command_options){options->command, options->user,
								    options->takes_standard_output,
								    options->takes_terminal},
					  status, err);
	if (!recording->command)
		return false;
	if (records_command(recording)) {
		recording->command_pid = command_pid(recording->command);
		options->record.target.pids = &recording->command_pid;
		options->record.target.pid_count = 1;
		options->record.target.program = options->command[0];
	}
	return true;
}

// So that a dead PID is reported as that, and not as every back end's refusal.
static bool check_target(const struct target *target, struct error *err)
{
	AUTO(vector) pid_list pids = {0};

	return target->kind == TARGET_ALL || attach_list_processes(target, &pids, err);
}

struct recording *recording_open(const struct recording_options *options, int *status, struct error *err)
{
	AUTO(recording) struct recording *recording = NEW(struct recording);

	*recording = (struct recording){.options = *options, .signal_fd = -1, .timer_fd = -1, .wake_fd = -1};
	*status = EXIT_FAILURE;
	struct record_options *record = &recording->options.record;
	if (!hold_command(recording, status, err) || !check_target(&record->target, err) ||
	    !take_over_signals(recording, err))
		return NULL;
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
	recording->source = backend_open(options->backend, record, options->call_graph_may_fall_back,
					 &recording->note, err);
	if (!recording->source)
		return NULL;
	// Yama lets an ordinary user read only descendants, and a daemon would otherwise stop being one.
	if (records_command(recording) && !(recording->source->info.abilities & ABILITY_KERNEL_WAIT_STACKS))
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	return TAKE(recording);
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	session_free(recording->session);
	source_free(recording->source);
	command_free(recording->command);
	descriptor_cleanup(&recording->signal_fd);
	descriptor_cleanup(&recording->timer_fd);
	descriptor_cleanup(&recording->wake_fd);
	free(recording->note);
	free(recording);
}

bool recording_start(struct recording *recording, struct catalog *catalog, struct profile_info *info,
		     struct profile_sink sink, int *status, struct error *err)
{
	const struct recording_options *options = &recording->options;
	struct session_options session = {
		.stacks = options->record.stacks,
		.read = options->read,
		.live = true,
		.wait_threshold_ns = options->record.wait_threshold_ns,
		.progress = options->progress,
	};

	*status = EXIT_FAILURE;
	info->children_left_out = options->record.target.children_left_out;
	if (recording->note)
		profile_note(catalog, info, recording->note);
	recording->session = session_new(&session, recording->source, catalog, info, sink);
	if (!session_start(recording->session, err))
		return false;
	// However long a back end takes to start, that is no part of --for.
	uint64_t end_ns = options->duration_ns ? clock_ns(CLOCK_MONOTONIC) + options->duration_ns : 0;
	struct itimerspec end = {.it_value = {(time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S)}};
	timerfd_settime(recording->timer_fd, TFD_TIMER_ABSTIME, &end, NULL);
	return !recording->command || command_release(recording->command, status, err);
}

// The terminal's signals and the command's own go to dwell's process group, which the command may have left,
// as timeout(1) does. A hang-up goes only to the session's leader.
static bool has_reached_command(const struct recording *recording, const struct signalfd_siginfo *signal)
{
	if ((int32_t)signal->ssi_pid == recording->command_pid)
		return true;
	return signal->ssi_code == SI_KERNEL && getpgid(recording->command_pid) == getpgrp() &&
	       !(signal->ssi_signo == SIGHUP && getsid(0) == getpid());
}

static void take_signals(struct recording *recording)
{
	struct signalfd_siginfo signal;

	while (read(recording->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD)
			continue;
		if (signal.ssi_signo == SIGUSR2)
			recording->has_sigusr2 = true;
		else if (!records_command(recording))
			recording->interrupted = true;
		else if (!has_reached_command(recording, &signal))
			command_signal(recording->command, (int)signal.ssi_signo);
	}
}

static enum pump_result end_round(void *context, struct error *err)
{
	struct recording *recording = context;
	uint64_t expirations;

	take_signals(recording);
	if (recording->interrupted || read(recording->timer_fd, &expirations, sizeof(expirations)) > 0 ||
	    (recording->command && command_has_ended(recording->command)))
		return PUMP_DONE;
	return recording->hook.run(recording->hook.context, err);
}

bool recording_run(struct recording *recording, struct round_hook hook, struct error *err)
{
	recording->hook = hook;
	bool fine = run_loop(recording->source, recording->wake_fd, (struct round_hook){end_round, recording},
			     err);

	take_signals(recording);
	session_finish(recording->session);
	return fine;
}

bool recording_take_sigusr2(struct recording *recording)
{
	return TAKE_AS(recording->has_sigusr2, false);
}

void recording_end_command(struct recording *recording)
{
	if (records_command(recording) && !command_has_ended(recording->command))
		command_signal(recording->command, SIGTERM);
}

// A command's last thread is reported gone a moment before its parent can see that.
bool recording_command_runs_on(struct recording *recording)
{
	enum { GRACE_MS = 100 };

	if (!records_command(recording) || command_has_ended(recording->command))
		return false;
	poll(&(struct pollfd){.fd = recording->signal_fd, .events = POLLIN}, 1, GRACE_MS);
	return !command_has_ended(recording->command);
}

int recording_wait(struct recording *recording)
{
	struct command *command = recording->command;

	session_free(TAKE(recording->session));
	source_free(TAKE(recording->source));
	if (!command)
		return EXIT_SUCCESS;
	if (!records_command(recording) && (recording->interrupted || !command_has_ended(command))) {
		command_signal(command, SIGTERM);
		return EXIT_SUCCESS;
	}
	while (!command_has_ended(command)) {
		poll(&(struct pollfd){.fd = recording->signal_fd, .events = POLLIN}, 1, -1);
		take_signals(recording);
	}
	return command_reap(command);
}

struct session *recording_session(const struct recording *recording)
{
	return recording->session;
}
