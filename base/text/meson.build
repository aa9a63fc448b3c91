text_uses = [base_dep, cc.find_library('csv'), dependency('jansson'), dependency('libzstd')]
text_lib = static_library('text',
  'characters.c', 'format.c', 'header.c', 'json.c', 'message.c', 'moment.c', 'parse.c', 'piece.c', 'printer.c',
  'put_number.c', 'reader.c', 'records.c', 'scan_number.c', 'source.c', 'survey.c',
  implicit_include_directories: false, dependencies: text_uses)
text_dep = declare_dependency(link_with: text_lib, dependencies: text_uses)
