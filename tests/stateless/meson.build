unit_tests += {
  'operators': {'sources': files('operators.c'), 'uses': [engines_dep]},
  'queries': {'sources': files('queries.c'), 'uses': [engines_dep]},
}
