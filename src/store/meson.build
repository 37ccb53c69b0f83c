sources += files(
  'column_table.c',
  'reader.c',
  'record_reader.c',
  'sample_thinning.c',
  'writer.c',
)
