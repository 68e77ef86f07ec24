launcher_sources = files(run_command('find', '.', '-name', '*.c', '-not', '-name', 'main.c', '-not', '-path',
  './helper/*', check: true).stdout().split())

launcher_include = include_directories('.')
launcher_libraries = [
  predictor,
  dependency('threads'),
  dependency('dl'),
  dependency('sqlite3'),
  dependency('jansson'),
  dependency('zlib'),
  dependency('inih'),
  dependency('libcgroup'),
  dependency('libseccomp'),
  # Loaded only when a systemd scope is wanted: linking it would slow every start.
  dependency('libsystemd').partial_dependency(compile_args: true),
  cc.find_library('csv'),
]
liblauncher = static_library('launcher', launcher_sources, include_directories: launcher_include,
  dependencies: launcher_libraries)
launcher = declare_dependency(link_whole: liblauncher, include_directories: launcher_include,
  dependencies: launcher_libraries)
