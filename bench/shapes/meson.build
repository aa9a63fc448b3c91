executable('shapes', 'shapes.c', dependencies: workbench_dep)
