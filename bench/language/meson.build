executable('bench_language', 'language.c', dependencies: [script_dep, dependency('jemalloc')])
