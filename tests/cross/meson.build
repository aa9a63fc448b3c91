unit_tests += {'cross': {'sources': files('cross.c'), 'uses': [engines_dep]}}
unit_tests += {'cross_tally': {'sources': files('tally.c'), 'uses': [engines_dep]}}
