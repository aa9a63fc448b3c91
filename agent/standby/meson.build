command_sources += nats_dep.found() ? files('lease.c', 'outflow.c', 'standby.c', 'tenure.c') : files('absent.c')
command_libraries += replica_dep
