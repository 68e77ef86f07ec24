project('headroom', 'c', version: '0.2.0', license: 'MIT', meson_version: '>=0.56',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DHEADROOM_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2',
    '-Wno-format-nonliteral', '-Wno-format-truncation', '-Wno-missing-field-initializers', '-Wvla', '-Wundef',
    '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection', '-ffp-contract=off'),
  language: 'c')
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')

helper_dir = get_option('prefix') / get_option('libexecdir') / 'headroom'
program_path = get_option('prefix') / get_option('bindir') / 'headroom'
foreach name, path : {
  'PROGRAM_PATH': program_path,
  'HELPER_PATH': helper_dir / 'headroom-helper',
  'HOOK_PATH': helper_dir / 'headroom-hook',
  'POLICY_DIR': get_option('policy_dir'),
  'STATE_DIR': get_option('state_dir'),
}
  add_project_arguments('-DHEADROOM_@0@="@1@"'.format(name, path), language: 'c')
endforeach

public_include = include_directories('include')
libm = cc.find_library('m')

subdir('predictor')
subdir('launcher')

# The tests start this program thousands of times, and it starts a third faster with gcc's sanitizers linked in.
is_sanitized = get_option('b_sanitize') == 'address,undefined' and cc.get_id() == 'gcc'
headroom = executable('headroom', 'launcher/cli/main.c', dependencies: launcher, install: true,
  link_args: is_sanitized ? ['-static-libasan', '-static-libubsan'] : [])

# The setuid program links nothing but libc, and never a sanitizer, which would take orders from its environment.
executable('headroom-helper', 'launcher/privileged/helper.c', include_directories: launcher_include,
  override_options: ['b_sanitize=none', 'b_coverage=false'], install: true, install_dir: helper_dir,
  install_mode: get_option('setuid') ? ['rwsr-xr-x', 0, 0] : 'rwxr-xr-x')

# What a prolog leaves running as root. docs/internals/security.md lists these files, and a test keeps that list true.
hook_sources = files('launcher/privileged/hook_protocol.c', 'launcher/privileged/hook_requests.c',
  'launcher/privileged/hook_search.c', 'launcher/privileged/site_handover.c', 'launcher/privileged/ledger.c',
  'launcher/privileged/node.c', 'launcher/privileged/node_bookings.c', 'launcher/privileged/node_memory.c',
  'launcher/privileged/node_slurm.c', 'launcher/slurm/booking_comment.c', 'launcher/slurm/listing.c',
  'launcher/scheduler/template.c', 'launcher/os/clock.c', 'launcher/os/descriptors.c', 'launcher/os/file.c',
  'launcher/os/folder.c', 'predictor/packing/banker.c', 'predictor/packing/bookings.c')
executable('headroom-hook', 'launcher/privileged/hook.c', hook_sources, dependencies: libm,
  include_directories: [launcher_include, public_include, include_directories('predictor')], install: true,
  install_dir: helper_dir)

foreach shell, place : {'bash': ['headroom', 'bash-completion/completions'], 'zsh': ['_headroom', 'zsh/site-functions']}
  completions = custom_target('completions.' + shell, output: 'completions.' + shell,
    command: [headroom, 'completions', shell], capture: true, build_by_default: true)
  meson.add_install_script('sh', '-c', 'install -D -m 644 "$1" "$MESON_INSTALL_DESTDIR_PREFIX/$2"', 'sh', completions,
    get_option('datadir') / place[1] / place[0])
endforeach

subdir('contrib')
subdir('docs')

if get_option('tests')
  subdir('tests')
endif
