engine_sources += files('assemble.c', 'builtins.c', 'dispatch.c', 'expand.c', 'filter.c', 'formula.c', 'outlet.c',
  'parser.c', 'rule.c', 'saved.c', 'stages.c')
