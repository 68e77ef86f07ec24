predictor_sources = files(run_command('find', '.', '-name', '*.c', check: true).stdout().split())

libheadroom = both_libraries('headroom', predictor_sources, include_directories: public_include,
  dependencies: libm, version: meson.project_version(), install: true)
install_subdir('../include/headroom', install_dir: get_option('includedir'))
import('pkgconfig').generate(libheadroom, name: 'headroom',
  description: 'Forecasts of memory and run time from similar jobs')

predictor = declare_dependency(link_with: libheadroom.get_static_lib(), include_directories: public_include,
  dependencies: libm)
