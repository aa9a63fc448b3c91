foreach name : ['bench_log', 'bench_replay']
  executable(name, name + '.c', 'ticks.c', dependencies: agent_dep)
endforeach
