persister_lib = static_library('persister', 'persister.c', 'scribe.c', dependencies: [ringbuf_dep, log_writer_dep])
persister_dep = declare_dependency(link_with: persister_lib, dependencies: [ringbuf_dep, log_writer_dep])
agent_libraries += persister_dep
