unit_tests += {
  'agreement': {'sources': files('test_agreement.c'), 'uses': [engines_dep]},
  'long_vectors': {'sources': files('test_long_vectors.c'), 'uses': [engines_dep]},
  'planner': {'sources': files('test_planner.c'), 'uses': [engines_dep]},
}
