wire_needs = [ringbuf_dep, log_writer_dep]
wire_dep = declare_dependency(dependencies: wire_needs, link_with: static_library('wire', 'decode.c', 'encode.c', 'wire.c',
  dependencies: wire_needs, override_options: ['optimization=3']))
