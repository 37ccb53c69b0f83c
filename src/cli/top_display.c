// Waits for profiles, keys and the terminal's signals, and draws after each.
#include "cli/top_display.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/number.h"
#include "base/thread.h"
#include "cli/messages.h"
#include "cli/top_keys.h"
#include "views/terminal.h"
#include "views/top/layout.h"
#include "views/top/screen.h"

enum {
	TABLE_WIDTH = 140, // Off a terminal. Each call site then has one line.
	TABLE_HEIGHT = 36,
	FOREGROUND_CHECK_MS = 200, // No signal tells a running job that it has been given the terminal.
};

static const int handled[] = {SIGTSTP, SIGCONT, SIGWINCH};

struct top_display {
	struct latest_profile *latest;
	struct top_view view;
	struct top_keys keys;
	struct screen *screen; // NULL for text tables.
	pthread_t thread;
	int signal_fd, stop_fd;
	atomic_bool has_ended;
	bool has_failed;
};

static void top_display_free(struct top_display *display)
{
	if (!display)
		return;
	screen_free(display->screen);
	top_keys_free(&display->keys);
	top_view_free(&display->view);
	descriptor_cleanup(&display->signal_fd);
	descriptor_cleanup(&display->stop_fd);
	free(display);
}
DEFINE_AUTO(top_display)

// A terminal that is not the controlling one has no jobs.
static bool is_in_foreground(void)
{
	pid_t group = tcgetpgrp(STDOUT_FILENO);

	return group <= 0 || group == getpgrp();
}

static bool take_profile(struct top_display *display)
{
	struct profile *profile = latest_profile_take(display->latest);

	if (profile)
		top_view_show(&display->view, profile);
	return profile;
}

static void print_table(struct top_display *display)
{
	AUTO(page) struct page page = {.width = terminal_columns(stdout) ?: TABLE_WIDTH,
				       .height = TABLE_HEIGHT};

	top_lay_out(&page, &display->view);
	page_write(stdout, &page);
	putchar('\n');
	display->has_failed = finish_output() != EXIT_SUCCESS;
	if (display->has_failed)
		display->has_ended = true;
}

static void *print_tables(void *context)
{
	struct top_display *display = context;
	struct pollfd fds[] = {{display->stop_fd, POLLIN, 0},
			       {latest_profile_fd(display->latest), POLLIN, 0}};

	while (!display->has_ended && !fds[0].revents)
		if (poll(fds, COUNT_OF(fds), -1) > 0 && take_profile(display))
			print_table(display);
	return NULL;
}

static void draw(struct top_display *display)
{
	AUTO(page) struct page page = screen_page(display->screen);
	size_t last_line = saturating_sub(page.height, 1);

	page.height = last_line;
	top_lay_out(&page, &display->view);
	page.height++;
	page.line = last_line;
	page.column = 0;
	top_keys_lay_out(&page, &display->keys);
	screen_show(display->screen, &page);
}

static void do_nothing(int signal)
{
	(void)signal;
}

// ncurses leaves alone a signal that has a handler. Its own would run on any thread, in the midst of drawing.
static void keep_ncurses_from(int number)
{
	signal(number, do_nothing);
}

// Stops the whole process as Ctrl-Z would have, and returns when it is continued.
static void suspend(struct top_display *display)
{
	sigset_t stop;

	screen_leave(display->screen);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	keep_ncurses_from(SIGTSTP);
}

static void take_signals(struct top_display *display)
{
	struct signalfd_siginfo signal;

	while (read(display->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGTSTP)
			suspend(display);
		// After a SIGSTOP, the shell has set the terminal its own way.
		else if (signal.ssi_signo == SIGCONT && is_in_foreground())
			screen_leave(display->screen);
	}
}

static void *interact(void *context)
{
	struct top_display *display = context;
	enum { STOP, SIGNALS, KEYS, PROFILES, SOURCES };
	struct pollfd fds[SOURCES] = {{display->stop_fd, POLLIN, 0}, {display->signal_fd, POLLIN, 0}};

	while (!display->keys.wants_to_quit && !fds[STOP].revents && !(fds[KEYS].revents & ~POLLIN)) {
		bool has_terminal = is_in_foreground();
		bool is_frozen = display->view.is_paused || display->view.shows_stacks;

		if (!is_frozen)
			take_profile(display);
		if (has_terminal)
			draw(display);
		fds[KEYS] = (struct pollfd){has_terminal ? STDIN_FILENO : -1, POLLIN, 0};
		fds[PROFILES] =
			(struct pollfd){is_frozen ? -1 : latest_profile_fd(display->latest), POLLIN, 0};
		poll(fds, SOURCES, has_terminal ? -1 : FOREGROUND_CHECK_MS);
		if (fds[SIGNALS].revents)
			take_signals(display);
		else if (fds[KEYS].revents)
			for (int key; (key = screen_read_key(display->screen)) != PRESSED_NOTHING;)
				top_keys_press(&display->keys, key);
	}
	screen_free(TAKE(display->screen));
	display->has_ended = !fds[STOP].revents;
	return NULL;
}

static void release_signals(struct top_display *display)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(handled); i++) {
		sigaddset(&signals, handled[i]);
		signal(handled[i], SIG_DFL);
	}
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	close(TAKE_FD(display->signal_fd));
}

static bool open_screen(struct top_display *display, struct error *err)
{
	sigset_t signals;

	if (!terminal_has_escapes(stdout) || !isatty(STDIN_FILENO) || !is_in_foreground())
		return true;
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(handled); i++) {
		sigaddset(&signals, handled[i]);
		keep_ncurses_from(handled[i]);
	}
	display->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (display->signal_fd < 0)
		return fail_errno(err, "preparing for the terminal's signals");
	sigprocmask(SIG_BLOCK, &signals, NULL);
	display->screen = screen_open(stdout, stdin);
	if (display->screen)
		return true;
	release_signals(display);
	print_message("cannot draw on a terminal of the type '%s', so these are text tables; check TERM",
		      getenv("TERM") ?: "");
	return true;
}

struct top_display *top_display_start(const struct top_display_options *options, struct error *err)
{
	AUTO(top_display) struct top_display *display = NEW(struct top_display);

	display->latest = options->latest;
	display->view.query = options->query;
	display->keys = (struct top_keys){.view = &display->view, .output = options->output};
	display->signal_fd = -1;
	display->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (display->stop_fd < 0) {
		error_set_errno(err, "preparing the live view");
		return NULL;
	}
	if (!open_screen(display, err) ||
	    !thread_start(&display->thread, display->screen ? interact : print_tables, display, err))
		return NULL;
	return TAKE(display);
}

bool top_display_has_ended(const struct top_display *display)
{
	return display->has_ended;
}

bool top_display_stop(struct top_display *display)
{
	AUTO(top_display) struct top_display *owned = display;
	bool was_interactive = display->signal_fd >= 0;

	eventfd_write(display->stop_fd, 1);
	pthread_join(display->thread, NULL);
	if (was_interactive)
		release_signals(display);
	// The screen has gone, and with it whatever the last seconds showed.
	if (!display->has_ended && (take_profile(display) || (was_interactive && display->view.profile))) {
		display->view.is_paused = display->view.shows_stacks = false;
		display->view.selected = 0;
		print_table(display);
	}
	vector_for_each (path, &display->keys.saved)
		print_message("wrote %s; next: dwell report %s", *path, *path);
	return !display->has_failed;
}
