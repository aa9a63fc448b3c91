agent_sources += files('hop.c', 'subworkers.c', 'watch.c')
command_sources += files('doctor.c', 'http.c', 'metrics.c', 'overview.c', 'peer.c', 'rows.c', 'top.c', 'trace.c')
command_sources += custom_target('monitor_page', input: files('page.html', 'page.css', 'page.js'), output: 'page.c',
  command: [find_program('python3'), files('page.py'), '@OUTPUT@', '@INPUT@'])
command_libraries += [dependency('jansson'),
  dependency('libmicrohttpd').partial_dependency(compile_args: true, includes: true)] # loaded at first use
