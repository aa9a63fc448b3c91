log_fixture = declare_dependency(dependencies: [persister_dep, sdk_dep],
  link_with: static_library('log_fixture', 'fixture.c', dependencies: [cmocka, log_writer_dep]))
foreach name : ['log', 'log_faults', 'persister', 'torture']
  unit_tests += {name: {'sources': files('test_' + name + '.c'), 'uses': log_fixture}}
endforeach
unit_tests += {'merge': {'sources': files('test_merge.c'), 'uses': [log_fixture, agent_dep]}}
executable('follower', 'follower.c', dependencies: sdk_shared_dep)
