engine_sources += files('batch.c', 'builtins.c', 'create.c', 'deadlines.c', 'definition.c', 'deque.c', 'image.c', 'key_index.c',
  'key_tags.c', 'keymap.c', 'layout.c', 'metrics.c', 'output.c', 'registry.c', 'rejects.c', 'row_copy.c', 'snapshot.c', 'snapshot_files.c', 'stat.c')
