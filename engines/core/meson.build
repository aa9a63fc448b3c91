engine_sources += files('deadlines.c', 'deque.c', 'image.c', 'keymap.c', 'layout.c')
