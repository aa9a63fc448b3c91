shm_lib = static_library('shm', 'barrier.c', 'dictionary.c', 'file.c', 'guard.c', 'namespace.c', 'presence.c', 'wait.c',
  implicit_include_directories: false, dependencies: base_dep)
shm_dep = declare_dependency(link_with: shm_lib, dependencies: base_dep)
