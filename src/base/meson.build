sources += files(
  'arena.c', 'error.c', 'file.c', 'id_map.c', 'intern.c', 'json.c', 'memory.c', 'text.c', 'thread.c',
)
