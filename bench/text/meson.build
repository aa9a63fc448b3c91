executable('files', 'files.c', dependencies: text_dep)
