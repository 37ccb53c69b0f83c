// Messages and the status line, on standard error.
#include "cli/messages.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"
#include "views/terminal.h"

static const uint64_t PROGRESS_DELAY_NS = 500 * NS_PER_MS;
static const uint64_t PROGRESS_INTERVAL_NS = 100 * NS_PER_MS;

// There is one terminal, so this is the one piece of state that commands share.
static struct {
	bool shown;
	uint64_t next_progress_ns;
} status;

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

void status_show(const char *format, ...)
{
	char line[256];
	va_list arguments;

	if (!terminal_has_escapes(stderr))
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
