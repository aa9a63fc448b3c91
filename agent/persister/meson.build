persister_lib = static_library('persister', 'persister.c', 'scribe.c', dependencies: [replica_dep, access_dep])
persister_dep = declare_dependency(link_with: persister_lib, dependencies: [replica_dep, access_dep])
agent_libraries += persister_dep
