script_sources += files('across.c', 'arithmetic.c', 'cast.c', 'comparison.c', 'decimal.c', 'membership.c', 'numeric.c',
  'row.c', 'rules.c', 'temporal.c', 'text.c')
kernel_headers += files('arithmetic.h', 'cast.h', 'comparison.h', 'decimal.h', 'division.h', 'membership.h',
  'numeric.h', 'row.h')
