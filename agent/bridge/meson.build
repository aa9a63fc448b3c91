agent_sources += files('address.c', 'bridge.c', 'calls.c', 'connector.c', 'frame.c', 'identity.c', 'inbound.c',
  'mirror.c', 'outbound.c', 'peer.c', 'place.c', 'remote.c', 'sender.c', 'server.c')
command_sources += files('command.c')

# Only their headers are used here: agent/library.c loads each library when a bridge first needs it.
protocols = configuration_data()
foreach feature, package : {'tls': 'openssl', 'kafka': 'rdkafka', 'mqtt': 'libmosquitto', 'zeromq': 'libzmq'}
  found = dependency(package, required: get_option(feature), include_type: 'system')
  if found.found()
    agent_sources += files(feature + '.c')
    agent_libraries += found.partial_dependency(compile_args: true, includes: true)
  elif feature == 'tls'
    agent_sources += files('without_tls.c')
  endif
  if feature != 'tls'
    protocols.set('EDDY_' + feature.to_upper(), found.found() ? '(&eddy_@0@)'.format(feature) : 'NULL')
  endif
endforeach
configure_file(output: 'protocols.h', configuration: protocols)
agent_libraries += [library_dep, wire_dep]
