foreach name : ['window_models', 'window_rules']
  unit_tests += {name: {'sources': files(name + '.c'), 'uses': [engines_dep]}}
endforeach
