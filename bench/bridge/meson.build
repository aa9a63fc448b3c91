zeromq = dependency('libzmq', required: get_option('zeromq'))
if zeromq.found()
  executable('remote', 'remote.c', dependencies: [agent_dep, zeromq])
endif
