kernel_headers += files('entry.h')
script_sources += files('cache.c', 'compiler.c', 'generate.c', 'inputs.c', 'interpreter.c', 'kernel.c', 'put_entry.c',
  'put_node.c', 'routine.c', 'schedule.c', 'transfers.c')
script_sources += custom_target('kernel_headers', input: kernel_headers, output: 'kernel_headers.c',
  command: [find_program('python3'), files('embed.py'), meson.project_source_root(), '@OUTPUT@', '@INPUT@'])
script_libraries += dependency('dl')
