sdk_dep = declare_dependency(dependencies: ringbuf_dep, include_directories: 'include')
