sdk_includes = include_directories('include')
# The archives of the layers below go into the static library whole. The shared one hides them.
libeddy = both_libraries('eddy', 'backtest.c', 'latest.c', 'next.c', 'pub.c', 'sub.c', 'table.c', 'watcher.c',
  version: '1.0.0', install: not get_option('wheel'), gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete'],
  include_directories: sdk_includes, implicit_include_directories: false, dependencies: ringbuf_dep)
sdk_dep = declare_dependency(link_with: libeddy.get_static_lib(), include_directories: sdk_includes,
  dependencies: ringbuf_dep)
# What a user's program gets: the public headers and the shared library.
sdk_shared_dep = declare_dependency(link_with: libeddy.get_shared_lib(),
  include_directories: [sdk_includes, include_directories('../base/include')])

if not get_option('wheel')
  install_headers('include/eddy.h', 'include/eddy.hpp')
  install_headers('include/eddy/inline.h', '../base/include/eddy/types.h', subdir: 'eddy')
  import('pkgconfig').generate(name: 'eddy', description: 'Stream tables in shared memory', version: meson.project_version(),
    libraries: ['-L${eddy_libdir}', '-Wl,-rpath,${eddy_libdir}', '-leddy'],
    libraries_private: threads, requires_private: ['liblz4', 'libxxhash'],
    extra_cflags: ['-I${eddy_includedir}', '-I${eddy_typesdir}'],
    variables: ['eddy_libdir=${libdir}', 'eddy_includedir=${includedir}', 'eddy_typesdir=${includedir}'],
    uninstalled_variables: ['eddy_libdir=${prefix}/sdk', 'eddy_includedir=${srcdir}/sdk/include',
      'eddy_typesdir=${srcdir}/base/include'])
endif
