engine_sources = files('kinds.c')
foreach part : ['core', 'reactive', 'window', 'cross', 'route', 'join']
  subdir(part)
endforeach

engines_lib = static_library('engines', engine_sources, dependencies: script_dep)
engines_dep = declare_dependency(link_with: engines_lib, dependencies: script_dep)
