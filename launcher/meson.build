launcher_sources = files(run_command('find', '.', '-name', '*.c', '-not', '-name', 'main.c', '-not', '-path',
  './helper/*', check: true).stdout().split())

launcher_include = include_directories('.')
launcher_libraries = [
  predictor,
  dependency('threads'),
  dependency('dl'),
  # Loaded only when a systemd scope is wanted: linking it would slow every start.
  dependency('libsystemd').partial_dependency(compile_args: true),
]

# Loading these as shared libraries is a quarter of a run's start, so archives are used where they exist.
foreach name : ['sqlite3', 'jansson', 'z', 'inih', 'cgroup', 'seccomp', 'csv']
  archive = cc.find_library(name, static: true, required: get_option('static_libraries'))
  launcher_libraries += archive.found() ? archive : cc.find_library(name)
endforeach

liblauncher = static_library('launcher', launcher_sources, include_directories: launcher_include,
  dependencies: launcher_libraries)
launcher = declare_dependency(link_whole: liblauncher, include_directories: launcher_include,
  dependencies: launcher_libraries)
