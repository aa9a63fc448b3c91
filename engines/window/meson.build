engine_sources += files('anomaly.c', 'bucket.c', 'builtins.c', 'closing.c', 'conditions.c', 'create.c', 'daily.c', 'events.c', 'grid.c',
  'panes.c', 'results.c', 'rows.c', 'series.c', 'session.c', 'sliding.c', 'triggers.c')
