sources += files(
  'catalog.c',
  'catalog_remap.c',
  'profile.c',
)
