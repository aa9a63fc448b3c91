script_sources += files('apply.c', 'binding.c', 'call.c', 'callee.c', 'callout.c', 'control.c', 'converting_sink.c',
  'defined.c', 'explain.c', 'expression.c', 'index.c', 'inline.c', 'native.c', 'node.c', 'operators.c', 'plan.c',
  'probe.c', 'probe_body.c', 'term.c', 'vectors.c')
kernel_headers += files('steps.h')

install_headers('../../base/include/eddy/operator.h', subdir: 'eddy')
