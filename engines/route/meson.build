engine_sources += files('builtins.c', 'dispatch.c', 'expand.c', 'filter.c', 'formula.c', 'outlet.c',
  'parser.c', 'rule.c', 'saved.c', 'stages.c')
