executable('windows', 'windows.c', dependencies: workbench_dep)
