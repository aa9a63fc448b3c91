script_sources += files('accumulator.c', 'averages.c', 'collect.c', 'columns.c', 'ewm.c', 'frame.c', 'held.c', 'history.c',
  'order.c', 'ordered.c', 'pivot.c', 'recent.c', 'runs.c', 'selection.c', 'statistics.c', 'table.c', 'top.c', 'tree.c')
script_libraries += xxhash
kernel_headers += files('accumulators.h', 'columns.h', 'ewm.h', 'finish.h', 'held.h', 'lanes.h', 'moments.h', 'number.h',
  'pivot.h', 'recent.h', 'recursive.h', 'windows.h')
