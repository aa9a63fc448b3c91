project('eddy', 'c', version: '0.1.0', license: 'Apache-2.0', meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true', 'pkgconfig.relocatable=true'])

cc = meson.get_compiler('c')
# Kernels are built with the last five too: stream and batch agree to the bit only without contraction.
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-fno-semantic-interposition', '-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math', '-fopenmp-simd',
  '-fno-strict-aliasing', language: 'c')

threads = dependency('threads')
libm = cc.find_library('m')
xxhash = dependency('libxxhash')

subdir('base')
subdir('shm')
subdir('ringbuf')
subdir('sdk')
meson.override_dependency('eddy', sdk_shared_dep)
# A project that has this one as a subproject wants the SDK alone.
if meson.is_subproject()
  subdir_done()
endif

subdir('script')
subdir('engines')
subdir('bench/transport')
subdir('agent')
if get_option('wheel') or get_option('python') != ''
  python = import('python').find_installation(get_option('python'))
  python_dep = python.dependency(include_type: 'system')
  subdir('python')
endif
if get_option('wheel')
  subdir_done()
endif

eddy_program = executable('eddy', dependencies: program_dep, install: true)
subdir('packaging')
subdir('examples')
subdir('bench')
if get_option('tests')
  subdir('tests')
endif
