agent_sources += files('chunk.c', 'feed.c', 'input.c', 'jobs.c', 'merge.c', 'pieces.c', 'player.c', 'query.c',
  'replay.c', 'store.c', 'timeline.c')
command_sources += files('command.c', 'lockstep.c')
