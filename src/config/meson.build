sources += files(
  'config.c',
  'config_keys.c',
  'edit.c',
)
