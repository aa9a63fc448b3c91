workbench_dep = declare_dependency(dependencies: agent_dep,
  link_with: static_library('workbench', 'workbench.c', dependencies: agent_dep))
executable('reactive', 'reactive.c', dependencies: workbench_dep)
