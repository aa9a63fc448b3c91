engine_sources += files('assemble.c', 'builtins.c', 'dispatch.c', 'expand.c', 'filter.c', 'formula.c', 'markers.c',
  'outlet.c', 'parser.c', 'rule.c', 'rule_sets.c', 'saved.c', 'stages.c')
