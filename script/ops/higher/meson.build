script_sources += files('higher.c', 'iterate.c', 'moving.c')
kernel_headers += files('feedback.h')
