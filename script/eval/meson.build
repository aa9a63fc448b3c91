script_sources += files('batch.c', 'binder.c', 'convert.c', 'dictionary.c', 'index.c', 'memory_table.c', 'new_table.c',
  'print.c', 'sort.c', 'table.c', 'value.c')
