predictor_sources = files(
  'model/attributes.c', 'model/curve.c', 'model/hash_table.c', 'model/resources.c', 'model/run.c',
  'recognise/identity.c', 'recognise/launchers.c', 'recognise/parameters.c', 'recognise/programs.c',
  'recognise/random_words.c', 'recognise/script.c', 'recognise/secrets.c', 'recognise/shapes.c',
  'recognise/shell.c', 'recognise/stored.c', 'recognise/words.c',
  'output/loops.c', 'output/memory_errors.c', 'output/scanner.c',
  'forecast/design.c', 'forecast/forecast.c', 'forecast/gaussian_process.c', 'forecast/law.c', 'forecast/match.c',
  'forecast/matrix.c', 'forecast/mixture.c', 'forecast/parameter_model.c', 'forecast/progress.c',
  'forecast/reuse.c', 'forecast/scaling.c', 'forecast/search.c', 'forecast/store.c', 'forecast/stored_run.c',
  'decide/advice.c', 'decide/grant.c', 'decide/requests.c', 'decide/tracker.c', 'decide/warning.c',
  'packing/admit.c', 'packing/arbitrate.c', 'packing/backlog.c', 'packing/banker.c', 'packing/bookings.c',
  'packing/member.c', 'packing/plan.c', 'packing/queue.c',
)

# The version is HR_VERSION's. Vectorising changes no result, since it leaves the order of every sum as it is.
libheadroom = both_libraries('headroom', predictor_sources, include_directories: public_include,
  c_args: cc.get_supported_arguments('-fno-semantic-interposition', '-fno-math-errno', '-ftree-vectorize'),
  gnu_symbol_visibility: 'hidden', dependencies: libm, version: '2.0.0', install: true)
install_subdir('../include/headroom', install_dir: get_option('includedir'))
import('pkgconfig').generate(libheadroom, name: 'headroom',
  description: 'Forecasts of memory and run time from similar jobs')

predictor = declare_dependency(link_with: libheadroom.get_static_lib(), include_directories: public_include,
  dependencies: libm)
