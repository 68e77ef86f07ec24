foreach unit : ['headroom.service', 'headroom-sweep.service', 'headroom-import.service', 'headroom-book.service']
  configure_file(input: 'systemd' / unit + '.in', output: unit,
    configuration: {'PROGRAM': program_path, 'DATA': get_option('prefix') / get_option('datadir') / 'headroom'},
    install_dir: get_option('systemd_unit_dir'))
endforeach
install_data('systemd/headroom-sweep.timer', 'systemd/headroom-import.timer', install_dir: get_option('systemd_unit_dir'))

install_subdir('.', install_dir: get_option('datadir') / 'headroom', strip_directory: true,
  exclude_directories: ['debian', 'rpm', 'systemd'],
  exclude_files: ['meson.build', 'quickstart', 'install-packages', 'build-deb', 'build-rpm', 'build-tarball'])
