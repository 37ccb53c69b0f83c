sources += files(
  'credentials.c',
  'formats.c',
  'http.c',
  'otlp.c',
  'pyroscope.c',
  'send_queue.c',
  'service_samples.c',
)
