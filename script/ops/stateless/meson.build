script_sources += files('arithmetic.c', 'cast.c', 'comparison.c', 'decimal.c', 'rules.c')
kernel_headers += files('arithmetic.h', 'cast.h', 'comparison.h')
