executable('functions', 'functions.c', 'loops.c', dependencies: workbench_dep)
