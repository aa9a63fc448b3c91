unit_tests += {
  'cells': {'sources': files('test_cells.c'), 'uses': [text_dep]},
  'shortcuts': {'sources': files('test_shortcuts.c'), 'uses': [text_dep]},
  'files': {'sources': files('test_files.c'), 'uses': [text_dep]},
}
