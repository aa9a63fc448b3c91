agent_sources += files('jobs.c')
