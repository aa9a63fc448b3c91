executable('bench_language', 'language.c', dependencies: [script_dep, dependency('jemalloc')])
executable('factors', 'factors.c', 'published.c', dependencies: workbench_dep)
