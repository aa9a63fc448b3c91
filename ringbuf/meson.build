subdir('log')
ringbuf_dep = declare_dependency(dependencies: [shm_dep, log_dep])
