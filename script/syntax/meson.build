script_sources += files('format.c', 'lexer.c', 'number.c', 'operand.c', 'operator.c', 'parser.c', 'query.c', 'stack.c',
  'statement.c')
