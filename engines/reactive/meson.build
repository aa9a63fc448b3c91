engine_sources += files('reactive.c')
