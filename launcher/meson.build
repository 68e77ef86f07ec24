launcher_sources = []
foreach folder : ['batch', 'cli', 'doctor', 'estimate', 'history', 'job', 'os', 'policy', 'privileged',
  'replay', 'report', 'scheduler', 'show', 'slurm', 'text']
  subdir(folder)
endforeach

launcher_include = include_directories('.')
launcher_libraries = [
  predictor,
  dependency('threads'),
  cc.find_library('dl'),
  # Loaded only when a systemd scope is wanted: linking it would slow every start.
  dependency('libsystemd', version: '>=239').partial_dependency(compile_args: true),
]

# Each library's name in pkg-config, and least version. libcsv has no such file, and inih's long had no version.
least_versions = {
  'sqlite3': ['sqlite3', '3.26'],
  'jansson': ['jansson', '2.13'],
  'z': ['zlib', '1.2.11'],
  'inih': [],
  'yaml': ['yaml-0.1', '0.1.7'],
  'cgroup': ['libcgroup', '0.41'],
  'seccomp': ['libseccomp', '2.5'],
  'csv': [],
}
foreach name, least : least_versions
  if least.length() > 0
    package = dependency(least[0], version: '>=' + least[1])
    launcher_libraries += package.partial_dependency(compile_args: true)
    if name == 'cgroup' and package.version().version_compare('<2.0')
      warning('libcgroup before 2.0 knows only cgroup v1: on a machine with v2, jobs get no cgroup of their own')
    endif
  endif
  # The compiler finds each library, so that contrib/build-tarball can show it archives in place of the shared ones.
  launcher_libraries += cc.find_library(name)
endforeach
assert(cc.has_header_symbol('ini.h', 'ini_parse_string'), 'an inih that has ini_parse_string is needed')
assert(cc.compiles('#include <csv.h>\n_Static_assert(CSV_MAJOR >= 3, "");'), 'libcsv 3.0 or later is needed')
assert(cc.compiles('#include <features.h>\n_Static_assert(__GLIBC_PREREQ(2, 28), "");'), 'glibc 2.28 or later is needed')

liblauncher = static_library('launcher', launcher_sources, include_directories: launcher_include,
  dependencies: launcher_libraries)
launcher = declare_dependency(link_with: liblauncher, include_directories: launcher_include,
  dependencies: launcher_libraries)
