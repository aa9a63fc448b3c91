script_sources += files('bounds.c', 'compute.c', 'expression.c', 'frame.c', 'groups.c', 'result.c', 'select.c',
  'source.c', 'sql.c', 'stage.c')
script_libraries += xxhash
