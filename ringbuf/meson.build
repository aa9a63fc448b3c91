subdir('log')
ringbuf_lib = static_library('ringbuf',
  'append.c', 'catalog.c', 'cursors.c', 'fetch.c', 'gate.c', 'keeper.c', 'keys.c', 'log_path.c', 'mapping.c',
  'poll.c', 'reader.c', 'purge.c', 'restore.c', 'ring.c', 'room.c', 'settings.c', 'status.c', 'turn.c', 'writer.c',
  implicit_include_directories: false, dependencies: [shm_dep, log_dep])
ringbuf_dep = declare_dependency(link_with: ringbuf_lib, dependencies: [shm_dep, log_dep])
