sources += files(
  'arena.c',
  'error.c',
  'file.c',
  'id_map.c',
  'intern.c',
  'json.c',
  'memory.c',
  'pattern.c',
  'text.c',
  'thread.c',
  'time_namespace.c',
  'work_queue.c',
)
