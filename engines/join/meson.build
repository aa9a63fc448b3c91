engine_sources += files('builtins.c', 'equi.c', 'join.c', 'keyed.c', 'lookup.c', 'ordered.c', 'ordered_kinds.c',
  'semi.c', 'snapshot.c', 'window_metrics.c')
