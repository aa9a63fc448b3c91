# The runtime is a library without an allocator of its own, so that another program can embed it.
agent_sources = files(
  'control/counters.c',
  'recovery/claims.c', 'recovery/journal.c', 'recovery/resume.c', 'recovery/revise.c', 'recovery/saver.c',
  'recovery/open.c', 'recovery/partitions.c', 'recovery/snapshot.c', 'recovery/succession.c',
  'runtime/arrange.c', 'runtime/drops.c', 'runtime/embedded.c', 'runtime/filter.c', 'runtime/guard.c', 'runtime/host.c', 'runtime/strand.c',
  'runtime/members.c', 'runtime/output.c', 'runtime/pipeline.c', 'runtime/reach.c', 'runtime/report.c',
  'runtime/stat.c', 'runtime/stream.c', 'runtime/stream_calls.c', 'runtime/stream_read.c', 'runtime/subscribe.c',
  'runtime/subscription.c', 'runtime/turns.c')
agent_libraries = [engines_dep, sdk_dep]
# The program: a part that brings a command adds its file here and its name to cli/main.c.
command_sources = files(
  'bench/agent.c', 'bench/signal.c', 'bench/tables.c', 'cli/bench.c',
  'cli/agent.c', 'cli/command.c', 'cli/compile.c', 'cli/deploy.c', 'cli/exec.c', 'cli/explain.c', 'cli/gen.c',
  'cli/help.c', 'cli/shell.c',
  'cli/ls.c', 'cli/main.c', 'cli/pub.c', 'cli/run.c', 'cli/status.c', 'cli/stop.c', 'cli/sub.c', 'cli/support.c',
  'cli/worker.c', 'control/channel.c',
  'supervisor/children.c', 'supervisor/definition.c', 'supervisor/files.c', 'supervisor/requests.c',
  'supervisor/service.c', 'supervisor/supervisor.c')
command_libraries = [bench_transport_dep, dependency('libedit')]
library_dep = declare_dependency(dependencies: dependency('dl'),
  link_with: static_library('library', 'library.c', dependencies: base_dep))
foreach part : ['access', 'bridge/wire', 'bridge/nats', 'persister', 'history', 'replay', 'bridge', 'monitor', 'standby']
  subdir(part)
endforeach

agent_lib = static_library('agent', agent_sources, dependencies: agent_libraries)
agent_dep = declare_dependency(link_with: agent_lib, dependencies: agent_libraries)

if get_option('b_sanitize') == 'none'
  command_libraries += dependency('jemalloc')
endif
commands_lib = static_library('commands', command_sources, dependencies: [agent_dep, command_libraries],
  c_args: '-DEDDY_VERSION_TEXT="@0@"'.format(meson.project_version()))
program_dep = declare_dependency(link_whole: commands_lib, dependencies: [agent_dep, command_libraries])
