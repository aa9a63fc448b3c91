script_sources += files('access.c', 'batch.c', 'binder.c', 'blocks.c', 'builtins/dictionaries.c',
  'builtins/functional.c', 'builtins/objects.c', 'builtins/order.c', 'builtins/random.c', 'builtins/system.c', 'builtins/tables.c',
  'builtins/vectors.c', 'call.c', 'cells.c', 'convert.c', 'dictionary.c', 'expression.c', 'help.c', 'index.c',
  'lookup.c', 'memory_insert.c', 'memory_table.c', 'names.c', 'new_table.c', 'operand.c', 'parallel.c', 'place.c',
  'print.c', 'runtime.c', 'shortcut.c', 'sort.c', 'sort_key.c', 'statement.c', 'table.c', 'value.c', 'vector.c')
