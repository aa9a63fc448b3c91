executable('routes', 'routes.c', dependencies: workbench_dep)
