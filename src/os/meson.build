sources += files(
  'command.c', 'output.c', 'procfs.c', 'procfs_access.c', 'procfs_parse.c', 'punctual.c',
)
