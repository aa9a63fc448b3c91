executable('stateful', 'stateful.c', dependencies: workbench_dep)
