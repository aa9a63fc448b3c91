wire_dep = declare_dependency(dependencies: log_writer_dep,
  link_with: static_library('wire', 'decode.c', 'encode.c', 'wire.c', dependencies: log_writer_dep,
    override_options: ['optimization=3']))
