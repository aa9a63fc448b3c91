# The module binds its own calls, so a libeddy in the same process is never mixed with it.
python.extension_module('_native', native_sources, dependencies: [agent_dep, python_dep], subdir: 'eddy',
  gnu_symbol_visibility: 'default', install: get_option('wheel'), link_depends: exports,
  link_args: ['-Wl,-Bsymbolic', '-Wl,--version-script=' + meson.current_source_dir() / '../native/exports.map'])
foreach file : package
  import('fs').copyfile(file)
endforeach
if get_option('wheel')
  python.install_sources(package, subdir: 'eddy', pure: false)
endif
