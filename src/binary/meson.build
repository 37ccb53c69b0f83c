sources += files(
  'binary.c', 'debug_file.c', 'go_binary.c', 'go_table.c', 'image.c', 'inflate.c', 'layout.c', 'library.c',
  'live.c', 'locate.c', 'machine.c', 'notes.c', 'space.c',
)
