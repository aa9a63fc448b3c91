transport_rig_needs = [sdk_dep, persister_dep]
transport_rig = declare_dependency(dependencies: transport_rig_needs,
  link_with: static_library('transport_rig', 'rig.c', dependencies: [cmocka, transport_rig_needs]))
foreach name : ['sdk', 'ring', 'crashes', 'favour', 'files']
  unit_tests += {'transport_' + name: {'sources': files('test_' + name + '.c'), 'uses': [transport_rig]}}
endforeach
unit_tests += {'transport_steady': {'sources': files('test_steady.c'), 'uses': [transport_rig, declare_dependency(
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=aligned_alloc')]}}
