launcher_sources += files(
  'accounting.c',
  'guard.c',
  'relay.c',
  'reserve.c',
  'script_monitor.c',
  'start.c',
  'submit_command.c',
)
