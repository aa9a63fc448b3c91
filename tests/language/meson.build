unit_tests += {
  'syntax': {'sources': files('test_syntax.c'), 'uses': [script_dep]},
  'evaluator': {'sources': files('test_evaluator.c'), 'uses': [script_dep]},
  'builtins': {'sources': files('test_builtins.c'), 'uses': [script_dep]},
  'values': {'sources': files('test_values.c'), 'uses': [script_dep]},
  'large_queries': {'sources': files('test_large_queries.c'), 'uses': [script_dep]},
}
