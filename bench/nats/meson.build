if nats_dep.found()
  executable('bench_replication', 'bench_replication.c', '../log/ticks.c', dependencies: [persister_dep, sdk_dep, nats_dep])
endif
