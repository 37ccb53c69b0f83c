sources += files(
  'coarsen.c', 'diff_output.c', 'export.c', 'firefox.c', 'firefox_tables.c', 'folded.c', 'gzip.c', 'html.c',
  'page.c', 'perfetto.c', 'perfetto_trace.c', 'pprof.c', 'protobuf.c', 'site_tree.c', 'slices.c',
  'speedscope.c',
)
