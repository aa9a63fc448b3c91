engine_sources += files('cross.c', 'formula.c', 'lifting.c', 'section.c', 'table.c', 'triggers.c')
