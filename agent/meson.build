agent_sources = []
agent_libraries = [engines_dep, sdk_dep]
foreach part : ['persister', 'history', 'replay']
  subdir(part)
endforeach
