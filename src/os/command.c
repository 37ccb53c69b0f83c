// Forks, holds and reaps the command.
#include "os/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/vector.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

// The child sends an errno on `channel` twice: once when it is ready, and again if its exec fails.
struct command {
	const char *name;
	pid_t pid;   // 0 once reaped.
	int channel; // -1 once released.
};

static const struct passwd *find_user(const char *name, struct error *err)
{
	uint64_t id;
	const struct passwd *user = getpwnam(name);

	if (!user && parse_number(name, 0, UINT32_MAX - 1, &id))
		user = getpwuid((uid_t)id);
	if (!user) {
		error_set(err, "there is no user '%s'", name);
	} else if (geteuid() != 0 && user->pw_uid != geteuid()) {
		error_set(err, "only root can run a command as %s; use sudo", name);
		user = NULL;
	}
	return user;
}

static bool become(const struct passwd *user)
{
	if (!user || geteuid() != 0)
		return true;
	return initgroups(user->pw_name, user->pw_gid) == 0 && setgid(user->pw_gid) == 0 &&
	       setuid(user->pw_uid) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0 &&
	       setenv("HOME", user->pw_dir, 1) == 0 && setenv("USER", user->pw_name, 1) == 0 &&
	       setenv("LOGNAME", user->pw_name, 1) == 0;
}

static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return errno;
	return S_ISDIR(status.st_mode) ? EISDIR : access(path, X_OK) == 0 ? 0 : errno;
}

// Foresees the usual failures of execvp, so that a mistyped command disturbs no earlier recording.
static int search_path(const char *name, char **found)
{
	const char *folders = getenv("PATH") ?: "/bin:/usr/bin";
	int verdict = ENOENT;

	if (strchr(name, '/') || !*name)
		return check_executable(*found = copy_string(name));
	for (const char *folder = folders;; folder++) {
		int length = (int)strcspn(folder, ":");
		AUTO_FREE char *path = format_string("%.*s/%s", length ?: 1, length ? folder : ".", name);
		int problem = check_executable(path);

		if (!problem) {
			*found = TAKE(path);
			return 0;
		}
		if (problem == EACCES && access(path, F_OK) == 0)
			verdict = EACCES;
		folder += length;
		if (!*folder)
			return verdict;
	}
}

static int check_command(const char *name)
{
	AUTO_FREE char *path = NULL;

	return search_path(name, &path);
}

char *command_find_program(const char *name)
{
	AUTO_FREE char *path = NULL;

	return search_path(name, &path) ? NULL : TAKE(path);
}

static bool send_number(int channel, int number)
{
	return send(channel, &number, sizeof(number), MSG_NOSIGNAL) == sizeof(number);
}

static bool receive_number(int channel, int *number)
{
	return TEMP_FAILURE_RETRY(recv(channel, number, sizeof(*number), MSG_WAITALL)) == sizeof(*number);
}

// The one place outside cli/ that exits, as this is another process.
static _Noreturn void run_child(char *const *argv, const struct passwd *user, int channel)
{
	int problem = become(user) ? check_command(argv[0]) : errno;

	if (send_number(channel, problem) && !problem && receive_number(channel, &problem)) {
		execvp(argv[0], argv);
		send_number(channel, errno);
	}
	_exit(STATUS_NOT_FOUND);
}

static bool explain(const struct command *command, int problem, int *status, struct error *err)
{
	*status = problem == ENOENT || problem == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	if (problem == ENOENT && !strchr(command->name, '/') && check_command(command->name))
		return fail(err, "cannot run %s: command not found; check its spelling and PATH",
			    command->name);
	if (problem == ENOENT && !check_command(command->name))
		return fail(err, "cannot run %s: its interpreter or loader was not found", command->name);
	errno = problem;
	return fail_errno(err, "cannot run %s", command->name);
}

static void leave_terminal(void)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (null >= 0 && isatty(fd))
			dup2(null, fd);
}

struct command *command_hold(const struct command_options *options, int *status, struct error *err)
{
	char *const *argv = options->argv;
	const struct passwd *user = options->user ? find_user(options->user, err) : NULL;
	int channels[2], problem = 0;

	if (options->user && !user)
		return NULL;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channels) != 0) {
		error_set_errno(err, "preparing to run %s", argv[0]);
		return NULL;
	}
	pid_t pid = fork();
	if (pid == 0) {
		close(channels[0]);
		if (options->output_to_standard_error)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		if (options->avoids_terminal)
			leave_terminal();
		run_child(argv, user, channels[1]);
	}
	if (pid < 0)
		error_set_errno(err, "starting a process for %s", argv[0]);
	close(channels[1]);
	AUTO(command) struct command *command = NEW(struct command);
	*command = (struct command){.name = argv[0], .pid = pid < 0 ? 0 : pid, .channel = channels[0]};
	if (pid < 0)
		return NULL;
	if (receive_number(command->channel, &problem) && problem && !explain(command, problem, status, err))
		return NULL;
	return TAKE(command);
}

void command_free(struct command *command)
{
	if (command && command->channel >= 0) {
		close(command->channel);
		command_reap(command);
	}
	free(command);
}

int32_t command_pid(const struct command *command)
{
	return command->pid;
}

bool command_release(struct command *command, int *status, struct error *err)
{
	AUTO_CLOSE int channel = TAKE_FD(command->channel);
	int problem;

	if (!send_number(channel, 0) || !receive_number(channel, &problem))
		return true;
	command_reap(command);
	return explain(command, problem, status, err);
}

static bool is_death(const siginfo_t *child)
{
	return child->si_code == CLD_EXITED || child->si_code == CLD_KILLED || child->si_code == CLD_DUMPED;
}

static bool peek(idtype_t which, pid_t pid, siginfo_t *child)
{
	*child = (siginfo_t){0};
	return waitid(which, (id_t)pid, child, WEXITED | WNOHANG | WNOWAIT) == 0 && child->si_pid &&
	       is_death(child);
}

bool command_has_ended(struct command *command)
{
	siginfo_t child;

	while (peek(P_ALL, 0, &child) && child.si_pid != command->pid)
		waitid(P_PID, (id_t)child.si_pid, &child, WEXITED | WNOHANG);
	return !command->pid || peek(P_PID, command->pid, &child);
}

void command_signal(const struct command *command, int signal)
{
	if (command->pid)
		kill(command->pid, signal);
}

int command_reap(struct command *command)
{
	pid_t pid = TAKE_AS(command->pid, 0);
	int status;

	if (!pid || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid)
		return EXIT_FAILURE;
	return WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
