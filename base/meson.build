base_includes = include_directories('..', 'include')
base_lib = static_library('base',
  'calendar.c', 'cell.c', 'error.c', 'file.c', 'folder.c', 'memory.c', 'mixed.c', 'near.c', 'schema.c', 'sink.c',
  'symbols.c', 'type.c',
  include_directories: base_includes, implicit_include_directories: false, dependencies: [threads, xxhash])
base_dep = declare_dependency(link_with: base_lib, include_directories: base_includes,
  dependencies: [threads, libm, xxhash])

subdir('text')
