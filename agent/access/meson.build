access_needs = [ringbuf_dep, dependency('libacl')]
access_dep = declare_dependency(dependencies: access_needs,
  link_with: static_library('access', 'access.c', 'acl.c', dependencies: access_needs))
agent_sources += files('calls.c')
agent_libraries += access_dep
