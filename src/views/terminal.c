// Asks a terminal for its width, and the environment whether to use colour.
#include "views/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_has_escapes(FILE *out)
{
	const char *name = getenv("TERM");

	return isatty(fileno(out)) && !(name && strcmp(name, "dumb") == 0);
}

struct palette terminal_palette(FILE *out)
{
	const char *no_color = getenv("NO_COLOR");

	if (!terminal_has_escapes(out) || (no_color && *no_color))
		return (struct palette){"", "", "", "", "", "", ""};
	return (struct palette){"\033[1m",  "\033[2m",  "\033[31m", "\033[32m",
				"\033[33m", "\033[34m", "\033[0m"};
}

unsigned terminal_columns(FILE *out)
{
	struct winsize size;

	return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
