// The commands. Each takes its own arguments, with "dwell NAME" as the first, and returns the exit status.
#pragma once

enum { EXIT_USAGE = 2 };

int command_record(int argc, char **argv);
int command_report(int argc, char **argv);
int command_latency(int argc, char **argv);
int command_script(int argc, char **argv);
int command_stacks(int argc, char **argv);
int command_top(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_export(int argc, char **argv);
int command_view(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_import(int argc, char **argv);
int command_check(int argc, char **argv);
int command_config(int argc, char **argv);
