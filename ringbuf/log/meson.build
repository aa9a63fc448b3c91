log_dep = declare_dependency(dependencies: base_dep)
log_writer_dep = declare_dependency(dependencies: log_dep)
