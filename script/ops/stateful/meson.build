script_sources += files('accumulator.c', 'averages.c', 'collect.c', 'ewm.c', 'frame.c', 'held.c', 'history.c', 'order.c',
  'ordered.c', 'runs.c', 'short_window.c', 'statistics.c', 'table.c', 'top.c', 'tree.c')
script_libraries += xxhash
kernel_headers += files('accumulators.h', 'finish.h', 'held.h', 'moments.h', 'number.h', 'recursive.h',
  'short_window.h')
