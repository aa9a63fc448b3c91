agent_sources += files('history.c', 'stored.c')
command_sources += files('import.c')
