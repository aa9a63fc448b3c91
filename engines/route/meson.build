engine_sources += files('builtins.c', 'condition.c', 'dispatch.c', 'expand.c', 'filter.c', 'formula.c', 'outlet.c',
  'parser.c', 'rule.c', 'stages.c')
