predictor_sources = files(
  'model/attributes.c', 'model/curve.c', 'model/hash_table.c', 'model/merge.c', 'model/resources.c', 'model/run.c',
  'model/series.c',
  'recognise/abstract.c', 'recognise/identity.c', 'recognise/kind.c', 'recognise/launchers.c',
  'recognise/parameters.c', 'recognise/programs.c', 'recognise/random_words.c', 'recognise/script.c',
  'recognise/secrets.c', 'recognise/shell.c', 'recognise/stored.c', 'recognise/userinfo.c', 'recognise/words.c',
  'output/loops.c', 'output/memory_errors.c', 'output/number_names.c', 'output/scanner.c', 'output/totals.c',
  'forecast/calibration.c', 'forecast/closeness.c', 'forecast/design.c', 'forecast/false_starts.c',
  'forecast/fit.c', 'forecast/forecast.c',
  'forecast/gaussian_process.c', 'forecast/guess.c', 'forecast/job_parameters.c', 'forecast/law.c',
  'forecast/match.c', 'forecast/mixture.c', 'forecast/name_keys.c', 'forecast/node_speeds.c',
  'forecast/parameter_fit.c', 'forecast/parameter_model.c', 'forecast/progress.c', 'forecast/reuse.c',
  'forecast/scaling.c',
  'forecast/search.c', 'forecast/store.c', 'forecast/stored_run.c',
  'decide/advice.c', 'decide/booking.c', 'decide/grant.c', 'decide/options.c', 'decide/requests.c',
  'decide/tracker.c', 'decide/warning.c',
  'packing/admit.c', 'packing/arbitrate.c', 'packing/backlog.c', 'packing/banker.c', 'packing/bookings.c',
  'packing/demand.c', 'packing/kinds.c',
  'packing/member.c', 'packing/plan.c', 'packing/queue.c', 'packing/ramp.c', 'packing/timeline.c',
)

# The version is HR_VERSION's. Its first number is the soname, which no later change should need to raise.
libheadroom = both_libraries('headroom', predictor_sources, include_directories: public_include,
  c_args: cc.get_supported_arguments('-fno-semantic-interposition'), dependencies: libm, version: '1.2.0',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libheadroom.map',
  link_depends: 'libheadroom.map', install: true)
install_subdir('../include/headroom', install_dir: get_option('includedir'))
import('pkgconfig').generate(libheadroom, name: 'headroom',
  description: 'Forecasts of memory and run time from similar jobs')

predictor = declare_dependency(link_with: libheadroom.get_static_lib(), include_directories: public_include,
  dependencies: libm)
