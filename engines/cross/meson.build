engine_sources += files('cross.c', 'each_row.c', 'formula.c', 'lifting.c', 'section.c', 'table.c', 'tally.c', 'total.c',
  'trial.c', 'triggers.c')
