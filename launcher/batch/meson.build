launcher_sources += files(
  'batch.c',
  'cluster.c',
  'console.c',
  'layout.c',
  'local.c',
  'log.c',
  'runner.c',
  'task_supervisor.c',
  'tasks.c',
)
