executable('cross', 'cross.c', dependencies: workbench_dep)
