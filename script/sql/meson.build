script_sources += files('bounds.c', 'change.c', 'compute.c', 'expression.c', 'view.c', 'groups.c', 'result.c', 'select.c',
  'source.c', 'sql.c', 'stage.c')
script_libraries += xxhash
