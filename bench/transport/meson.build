bench_transport_needs = [shm_dep, dependency('ck').partial_dependency(compile_args: true), dependency('dl')]
bench_transport_lib = static_library('bench_transport',
  'ck_ring.c', 'race.c', 'references.c', 'scores.c', 'sdk.c', 'socket.c', 'transport.c',
  c_args: '-fstrict-aliasing', # as in a user's build
  include_directories: sdk_includes, implicit_include_directories: false, dependencies: bench_transport_needs)
bench_transport_dep = declare_dependency(link_with: bench_transport_lib, dependencies: [sdk_dep, bench_transport_needs])
executable('bench_transport', 'main.c', link_with: bench_transport_lib,
  dependencies: [sdk_shared_dep, bench_transport_needs])
executable('bench_keyed', 'keyed.c', dependencies: sdk_dep)

# Peers are built where they are installed. Each has its library and, if it needs one, its daemon.
bench_peers = {'zeromq': {'needs': [dependency('libzmq', required: false)]}}

iceoryx_daemon = find_program('iox-roudi', required: false)
if iceoryx_daemon.found()
  iceoryx_headers = run_command('sh', '-c', 'ls -d "$(dirname "$0")"/../include/iceoryx/v*', iceoryx_daemon.full_path(),
    check: false).stdout().split()
  if iceoryx_headers.length() > 0
    bench_peers += {'iceoryx': {'daemon': iceoryx_daemon, 'needs': [cc.find_library('iceoryx_binding_c', required: false),
      declare_dependency(compile_args: ['-isystem', iceoryx_headers[-1]])]}}
  endif
endif

aeron_daemon = find_program('aeronmd', required: false)
if aeron_daemon.found() and not meson.is_cross_build()
  aeron_prefix = import('fs').parent(import('fs').parent(aeron_daemon.full_path()))
  aeron_flags = ['-isystem', aeron_prefix / 'include/aeron']
  if cc.has_header('aeronc.h', args: aeron_flags)
    bench_peers += {'aeron': {'daemon': aeron_daemon, 'needs': [declare_dependency(compile_args: aeron_flags),
      cc.find_library('aeron', dirs: aeron_prefix / 'lib', required: false)]}}
  endif
endif

foreach name, peer : bench_peers
  found = true
  foreach need : peer['needs']
    found = found and need.found()
  endforeach
  if found
    shared_module('peer-' + name, 'peer_' + name + '.c', name_prefix: '', include_directories: sdk_includes,
      dependencies: [shm_dep, peer['needs']],
      c_args: 'daemon' in peer ? ['-DPEER_SERVICE="@0@"'.format(peer['daemon'].full_path())] : [])
  endif
endforeach
