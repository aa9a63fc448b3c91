script_sources += files()
