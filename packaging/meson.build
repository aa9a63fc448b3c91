data = get_option('datadir')
install_data('eddy.bash', rename: 'eddy', install_dir: data / 'bash-completion/completions')
install_data('eddy.zsh', rename: '_eddy', install_dir: data / 'zsh/site-functions')
install_data('eddy@.service', install_dir: 'lib/systemd/system')

to_prefix = '../..'
foreach folder : get_option('libdir').split('/')
  to_prefix += '/..'
endforeach
foreach name : ['eddy-config.cmake', 'eddy-config-version.cmake']
  configure_file(input: name + '.in', output: name, install_dir: get_option('libdir') / 'cmake/eddy', configuration: {
    'VERSION': meson.project_version(),
    'INCLUDEDIR': to_prefix / get_option('includedir'),
  })
endforeach

if not meson.is_cross_build()
  custom_target(output: 'eddy.1', command: [find_program('manual.sh'), eddy_program, meson.project_version()],
    capture: true, install: true, install_dir: get_option('mandir') / 'man1')
endif
