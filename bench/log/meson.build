executable('bench_log', 'bench_log.c', dependencies: [persister_dep, sdk_dep])
