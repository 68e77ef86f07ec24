launcher_sources += files(
  'argv.c',
  'json.c',
  'lines.c',
  'message.c',
  'options.c',
  'secret_names.c',
  'signal_names.c',
  'syslog.c',
  'task_name.c',
  'units.c',
  'values.c',
)
