# build/python/ is the package as it is installed, so PYTHONPATH=build/python imports it.
package = files('eddy/__init__.py', 'eddy/_errors.py', 'eddy/_native.pyi', 'eddy/_run.py', 'eddy/_sources.py',
  'eddy/_streams.py', 'eddy/_table.py', 'eddy/py.typed')
native_sources = files('native/arrow_read.c', 'native/arrow_write.c', 'native/columns.c', 'native/decode.c',
  'native/frame.c', 'native/handle.c', 'native/import.c', 'native/module.c', 'native/publisher.c', 'native/run.c',
  'native/subscriber.c')
exports = files('native/exports.map')
subdir('eddy')
