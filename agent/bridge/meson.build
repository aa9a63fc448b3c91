agent_sources += files('wire.c')
