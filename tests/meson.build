# Small real programs that the command-line and guest tests run as jobs. A sanitizer would change
# the memory that they are there to use.
foreach source : run_command('sh', '-c', 'cd programs && ls *.c', check: true).stdout().split()
  executable(source.split('.')[0], 'programs' / source, dependencies: dependency('threads'),
    override_options: ['b_sanitize=none'])
endforeach

shared_module('failing_malloc', 'faults/failing_malloc.c', override_options: ['b_sanitize=none'])

cmocka = dependency('cmocka', required: false, disabler: true)
foreach source : run_command('sh', '-c', 'cd unit && ls test_*.c', check: true).stdout().split()
  name = source.split('.')[0]
  test(name, executable(name, 'unit' / source, dependencies: [launcher, cmocka]), timeout: 120)
endforeach

foreach source : run_command('sh', '-c', 'cd bench 2>/dev/null && ls bench_*.c || true', check: true).stdout().split()
  executable(source.split('.')[0], 'bench' / source, dependencies: launcher, build_by_default: false)
endforeach
