log_needs = [base_dep, dependency('liblz4')]
log_lib = static_library('log', 'cursor.c', 'folder.c', 'reader.c', 'segment.c', 'tail.c', 'unframer.c', 'unpack.c',
  implicit_include_directories: false, dependencies: log_needs)
log_dep = declare_dependency(link_with: log_lib, dependencies: log_needs)

log_writer_needs = [log_dep, dependency('liburing')]
log_writer_lib = static_library('log_writer', 'disk.c', 'framer.c', 'pack.c', 'writer.c',
  implicit_include_directories: false, dependencies: log_writer_needs, override_options: ['optimization=3'])
log_writer_dep = declare_dependency(link_with: log_writer_lib, dependencies: log_writer_needs)
