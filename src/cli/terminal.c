// Messages, colour and the status line.
#include "cli/terminal.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"

static const uint64_t PROGRESS_DELAY_NS = 500 * NS_PER_MS;
static const uint64_t PROGRESS_INTERVAL_NS = 100 * NS_PER_MS;

// There is one terminal, so this is the one piece of state that commands share.
static struct {
	bool shown;
	uint64_t next_progress_ns;
} status;

static bool is_capable_terminal(FILE *out)
{
	const char *name = getenv("TERM");

	return isatty(fileno(out)) && !(name && strcmp(name, "dumb") == 0);
}

void print_message(const char *format, ...)
{
	char line[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	AUTO_FREE char *safe = text_safe(line, NULL);
	status_clear();
	fprintf(stderr, "dwell: %s\n", safe);
}

int print_error(const struct error *err)
{
	print_message("%s", err->message);
	return EXIT_FAILURE;
}

int finish_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return EXIT_SUCCESS;
	if (errno != EPIPE)
		print_message("writing to standard output: %s", strerror(errno));
	return EXIT_FAILURE;
}

struct palette terminal_palette(FILE *out)
{
	const char *no_color = getenv("NO_COLOR");

	if (!is_capable_terminal(out) || (no_color && *no_color))
		return (struct palette){"", "", "", "", "", "", ""};
	return (struct palette){"\033[1m",  "\033[2m",  "\033[31m", "\033[32m",
				"\033[33m", "\033[34m", "\033[0m"};
}

unsigned terminal_columns(FILE *out)
{
	struct winsize size;

	return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void status_show(const char *format, ...)
{
	char line[256];
	va_list arguments;

	if (!is_capable_terminal(stderr))
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	AUTO_FREE char *safe = text_safe(line, NULL);
	unsigned columns = terminal_columns(stderr);
	fprintf(stderr, "\r%.*s\033[K", columns ? (int)columns - 1 : 79, safe);
	status.shown = true;
}

void status_clear(void)
{
	if (status.shown)
		fputs("\r\033[K", stderr);
	status.shown = false;
}

static void show_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
	uint64_t now_ns = monotonic_ns();

	(void)context;
	if (!status.next_progress_ns)
		status.next_progress_ns = now_ns + PROGRESS_DELAY_NS;
	if (now_ns < status.next_progress_ns)
		return;
	status.next_progress_ns = now_ns + PROGRESS_INTERVAL_NS;
	if (total)
		status_show("dwell: %s: %u%%", activity, (unsigned)scale(done, 100, total));
	else
		status_show("dwell: %s", activity);
}

struct progress status_progress(void)
{
	return (struct progress){.report = show_progress};
}
