engine_sources += files('asof.c', 'builtins.c', 'equi.c', 'join.c', 'keyed.c', 'lookup.c', 'ordered.c', 'ordered_kinds.c',
  'semi.c', 'side.c', 'snapshot.c', 'window_metrics.c')
