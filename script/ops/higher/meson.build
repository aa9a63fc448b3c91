script_sources += files('higher.c', 'iterate.c', 'moving.c', 'segments.c')
kernel_headers += files('feedback.h')
