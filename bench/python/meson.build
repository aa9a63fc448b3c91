executable('batch_reader', 'batch_reader.c', dependencies: sdk_dep)
