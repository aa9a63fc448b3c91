script_sources = []
script_libraries = [text_dep]
# The headers that generated kernels include, which the program carries inside it.
kernel_headers = files('../base/include/eddy/types.h', '../base/calendar.h', '../base/cell.h', '../base/memory.h',
  '../base/symbols.h', '../base/text/text.h', '../base/type.h', 'plan/step.h')

foreach part : ['syntax', 'eval', 'plan', 'ops/stateless', 'ops/stateful', 'ops/higher', 'sql', 'compile']
  subdir(part)
endforeach

# The interpreter's loops would otherwise test a call's types and options again on every row.
script_lib = static_library('script', script_sources, dependencies: script_libraries,
  c_args: cc.get_supported_arguments('-funswitch-loops'))
# Kernels call the steps' out-of-line parts in the program that loads them.
script_dep = declare_dependency(link_with: script_lib, dependencies: script_libraries, link_args: '-rdynamic')
