unit_tests += {'access': {'sources': files('test_access.c'), 'uses': [transport_rig, access_dep]}}
