workbench_dep = declare_dependency(dependencies: agent_dep,
  link_with: static_library('workbench', 'workbench.c', dependencies: agent_dep))
foreach name : ['reactive', 'joins']
  executable(name, name + '.c', dependencies: workbench_dep)
endforeach
