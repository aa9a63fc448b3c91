zeromq = dependency('libzmq', required: get_option('zeromq'))
kafka = dependency('rdkafka', required: get_option('kafka'), include_type: 'system')
mqtt = dependency('libmosquitto', required: get_option('mqtt'))
if zeromq.found()
  executable('remote', 'remote.c', 'rig.c', dependencies: [agent_dep, zeromq])
endif
if zeromq.found() and kafka.found() and mqtt.found()
  executable('connectors', 'bare.c', 'connectors.c', 'rig.c', dependencies: [agent_dep, zeromq, kafka, mqtt])
endif
