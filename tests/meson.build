programs = [
  'bomb', 'hog', 'leader', 'lookup', 'probe', 'tally', 'waiter',
]
units = [
  'arbitration', 'bookings',
  'cluster', 'decisions', 'describe', 'forecasts', 'gpus', 'history', 'identity', 'listing', 'memory_errors',
  'meter', 'model', 'packing', 'policy', 'pool_users', 'progress', 'queue', 'request', 'rescue', 'reuse', 'schedulers',
  'shell', 'site', 'stalls', 'tries', 'units',
]
benchmarks = [
  'describe', 'forecast', 'history', 'month', 'packing', 'report',
]

# Small real programs that the tests run as jobs. A sanitizer would change the memory that they are there to use.
foreach name : programs
  executable(name, 'programs' / name + '.c', dependencies: dependency('threads'),
    override_options: ['b_sanitize=none'])
endforeach
shared_module('nvidia-ml', 'programs/nvml.c', name_suffix: 'so.1', override_options: ['b_sanitize=none'])
shared_module('failing_malloc', 'faults/failing_malloc.c', override_options: ['b_sanitize=none'])

cmocka = dependency('cmocka', required: false, disabler: true)
foreach name : units
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [launcher, cmocka]), timeout: 300)
endforeach

foreach name : benchmarks
  executable('bench_' + name, 'bench/bench_' + name + '.c', dependencies: launcher)
endforeach

# fuzz/run links these with libFuzzer. They are compiled here too, so that they cannot fall behind unseen.
foreach name : ['helper', 'hook', 'identity', 'import', 'kernel', 'output', 'policy', 'script', 'trace', 'units', 'unpack']
  static_library('fuzz_' + name, 'fuzz/fuzz_' + name + '.c', dependencies: launcher.partial_dependency(includes: true),
    include_directories: public_include)
endforeach
