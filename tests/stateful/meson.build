unit_tests += {'merge': {'sources': files('test_merge.c'), 'uses': [script_dep, base_dep]}}
