engine_sources += files('batch.c', 'create.c', 'deadlines.c', 'deque.c', 'image.c', 'keymap.c',
  'layout.c', 'output.c', 'registry.c', 'rejects.c', 'snapshot.c', 'snapshot_files.c')
