agent_sources += files()
