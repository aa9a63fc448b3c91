cmocka = dependency('cmocka')

# Each folder adds its cmocka programs: unit_tests += {'name': {'sources': files(...), 'uses': [...]}}
unit_tests = {}
foreach area : ['base', 'text', 'transport', 'log', 'language', 'plan', 'stateless', 'stateful', 'engines', 'window',
  'cross', 'route', 'agent', 'access', 'bridge', 'packaging', 'fuzz']
  subdir(area)
endforeach

foreach name, unit : unit_tests
  test(name, executable('test_' + name, unit['sources'], dependencies: [cmocka, unit['uses']]), timeout: 240,
    env: {'XDG_CACHE_HOME': meson.project_build_root() / 'cache'})
endforeach
