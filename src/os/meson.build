sources += files(
  'cgroup.c',
  'command.c',
  'command_line.c',
  'lockdown.c',
  'memory_limit.c',
  'output.c',
  'priority.c',
  'process_tree.c',
  'procfs.c',
  'procfs_access.c',
  'procfs_parse.c',
  'tsc_clock.c',
)
