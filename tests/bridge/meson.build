unit_tests += {'wire': {'sources': files('test_wire.c'), 'uses': [agent_dep]}}
