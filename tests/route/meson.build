unit_tests += {'route': {'sources': files('test_route.c'), 'uses': [engines_dep]}}
