launcher_sources += files(
  'json.c',
  'lines.c',
  'message.c',
  'names.c',
  'options.c',
  'signal_names.c',
  'units.c',
  'values.c',
)
