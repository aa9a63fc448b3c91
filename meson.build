project('eddy', 'c', version: '0.1.0', license: 'Apache-2.0', meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'])

cc = meson.get_compiler('c')
# Kernels are built with the last three too: stream and batch agree to the bit only without contraction.
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-fno-semantic-interposition', '-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing', language: 'c')

threads = dependency('threads')
libm = cc.find_library('m')
xxhash = dependency('libxxhash')

subdir('base')
subdir('shm')
subdir('ringbuf')
subdir('sdk')
subdir('script')
subdir('engines')
subdir('bench/transport')
subdir('agent')
eddy_program = executable('eddy', dependencies: program_dep, install: true)
subdir('examples')
subdir('bench')
if get_option('tests')
  subdir('tests')
endif
