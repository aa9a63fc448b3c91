foreach name : ['containers', 'reactive', 'join_models', 'join_rules']
  unit_tests += {name: {'sources': files(name + '.c'), 'uses': [engines_dep]}}
endforeach
