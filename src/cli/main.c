// Picks the command to run.
#include <argp.h>
#include <nss.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/spelling.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *purpose;
} commands[] = {
	{"record", command_record, "Record a command, or attach to running processes"},
	{"report", command_report, "Show where the time went"},
	{"latency", command_latency, "Show how long requests took, and why the slow ones were slow"},
	{"view", command_view, "Open a recording as a page in the browser"},
	{"top", command_top, "Show live where the time goes"},
	{"stacks", command_stacks, "Show what every thread of a process is doing now"},
	{"trace", command_trace, "Print slow system calls live, with their stacks"},
	{"script", command_script, "List samples, waits and slow calls in time order"},
	{"export", command_export, "Write a recording for another viewer"},
	{"diff", command_diff, "Show what got slower or faster between two recordings"},
	{"import", command_import, "Turn a perf.data into a self-contained recording"},
	{"check", command_check, "Show what works here, and how to unlock the rest"},
	{"config", command_config, "List, read or set defaults"},
};

static void print_usage(FILE *out)
{
	fputs("Usage: dwell COMMAND [OPTION...]\n"
	      "Shows where every thread's wall-clock time goes, running or waiting.\n\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].purpose);
	fputs("\nTo begin:  dwell record -- CMD...  and then  dwell report\n"
	      "A command's options:  dwell COMMAND --help\n",
	      out);
}

static void exit_without_memory(void)
{
	fputs("dwell: out of memory\n", stderr);
	_Exit(EXIT_FAILURE);
}

static int refuse_command(const char *name)
{
	struct spelling spelling = {.typed = name + strspn(name, "-")};

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		spelling_offer(&spelling, commands[i].name);
	spelling_offer(&spelling, "help");
	spelling_offer(&spelling, "version");
	if (strchr(name, '/'))
		print_message("'%s' is not a command; to profile it, run 'dwell record -- %s'", name, name);
	else if (spelling.best)
		print_message("'%s' is not a command; did you mean 'dwell %s'?", name, spelling.best);
	else
		print_message("'%s' is not a command; 'dwell --help' lists them", name);
	return EXIT_USAGE;
}

static int run(const char *name, int argc, char **argv)
{
	static char title[32];

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(name, commands[i].name) != 0)
			continue;
		snprintf(title, sizeof(title), "dwell %s", commands[i].name);
		argv[0] = title;
		if (argc > 1 && strcmp(argv[1], "-h") == 0)
			argv[1] = "--help";
		return commands[i].run(argc, argv);
	}
	return refuse_command(name);
}

// A static program would crash in the modules that nsswitch.conf names, as they belong to another C library.
static void use_only_built_in_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("hosts", "files dns");
}

int main(int argc, char **argv)
{
	memory_on_exhaustion(exit_without_memory);
	if (IS_PORTABLE)
		use_only_built_in_name_services();
	argp_err_exit_status = EXIT_USAGE;
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "help") == 0 && argc > 2)
		return run(argv[2], 2, (char *[]){NULL, "--help", NULL});
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
		print_usage(stdout);
		return finish_output();
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0) {
		puts("dwell " DWELL_VERSION);
		return finish_output();
	}
	return run(argv[1], argc - 1, argv + 1);
}
