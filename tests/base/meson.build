unit_tests += {'base': {'sources': files('base.c'), 'uses': [base_dep]}}
