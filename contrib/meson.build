foreach unit : ['headroom.service', 'headroom-sweep.service']
  configure_file(input: 'systemd' / unit + '.in', output: unit, configuration: {'PROGRAM': program_path},
    install_dir: get_option('systemd_unit_dir'))
endforeach
install_data('systemd/headroom-sweep.timer', install_dir: get_option('systemd_unit_dir'))

install_subdir('.', install_dir: get_option('datadir') / 'headroom', strip_directory: true,
  exclude_directories: ['debian', 'rpm', 'systemd'],
  exclude_files: ['meson.build', 'quickstart', 'install-packages', 'build-deb', 'build-rpm', 'build-tarball'])
