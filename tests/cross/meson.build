unit_tests += {'cross': {'sources': files('cross.c'), 'uses': [engines_dep]}}
