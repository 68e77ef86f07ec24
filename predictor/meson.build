predictor_sources = files(run_command('find', '.', '-name', '*.c', check: true).stdout().split())

libheadroom = both_libraries('headroom', predictor_sources, include_directories: public_include,
  dependencies: libm, version: meson.project_version(), install: true)
predictor = declare_dependency(link_with: libheadroom.get_static_lib(), include_directories: public_include,
  dependencies: libm)
