transport_rig_needs = [sdk_dep, persister_dep]
transport_rig = declare_dependency(dependencies: transport_rig_needs,
  link_with: static_library('transport_rig', 'rig.c', dependencies: [cmocka, transport_rig_needs]))
foreach name : ['sdk', 'ring', 'crashes', 'files']
  unit_tests += {'transport_' + name: {'sources': files('test_' + name + '.c'), 'uses': [transport_rig]}}
endforeach
