sources += files(
  'reader.c', 'records.c', 'table.c', 'writer.c',
)
