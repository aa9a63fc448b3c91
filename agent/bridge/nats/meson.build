nats_dep = dependency('libnats', required: get_option('nats'))
if nats_dep.found()
  replica_sources = files('cluster.c', 'messages.c', 'mirror.c', 'replica.c', 'sender.c')
else
  replica_sources = files('absent.c')
endif
replica_needs = [ringbuf_dep, wire_dep, library_dep, nats_dep.partial_dependency(compile_args: true, includes: true)]
replica_dep = declare_dependency(dependencies: replica_needs,
  link_with: static_library('replica', replica_sources, dependencies: replica_needs))
