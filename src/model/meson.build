sources += files(
  'catalog.c',
  'catalog_remap.c',
  'profile.c',
  'profile_finish.c',
)
