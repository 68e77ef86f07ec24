predictor_sources = files(
  'advice.c', 'curve.c', 'fit.c', 'forecast.c', 'grant.c', 'guess.c', 'habit.c', 'job.c', 'kin.c', 'known.c',
  'match.c', 'mixture.c', 'nodes.c', 'scaling.c', 'status.c', 'store.c', 'table.c', 'tracker.c', 'trend.c',
  'warning.c',
  'identity/abstract.c', 'identity/identity.c', 'identity/programs.c', 'identity/secrets.c',
  'identity/shell.c', 'identity/userinfo.c', 'identity/words.c',
  'packing/admit.c', 'packing/arbitrate.c', 'packing/backlog.c', 'packing/demand.c', 'packing/kinds.c',
  'packing/member.c', 'packing/plan.c', 'packing/queue.c', 'packing/ramp.c', 'packing/timeline.c',
)

libheadroom = both_libraries('headroom', predictor_sources, include_directories: public_include,
  dependencies: libm, version: meson.project_version(), install: true)
install_subdir('../include/headroom', install_dir: get_option('includedir'))
import('pkgconfig').generate(libheadroom, name: 'headroom',
  description: 'Forecasts of memory and run time from similar jobs')

predictor = declare_dependency(link_with: libheadroom.get_static_lib(), include_directories: public_include,
  dependencies: libm)
