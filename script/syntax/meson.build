script_sources += files('stack.c')
