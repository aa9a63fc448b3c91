script_sources += files('bounds.c', 'change.c', 'compute.c', 'each_group.c', 'expression.c', 'grouper.c', 'groups.c',
  'join_results.c', 'kept.c', 'lift.c', 'pass.c', 'prune.c', 'purity.c', 'result.c', 'select.c', 'source.c', 'sql.c',
  'stage.c', 'view.c')
script_libraries += xxhash
