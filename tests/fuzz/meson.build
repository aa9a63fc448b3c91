# Built by run.sh, with clang.
fuzzers = {
  'engine_snapshot': engines_dep,
  'frame': agent_dep,
  'log': log_writer_dep,
  'pipeline_snapshot': agent_dep,
  'plan': script_dep,
  'table': ringbuf_dep,
  'text': text_dep,
}
foreach name, uses : fuzzers
  executable(name + '_fuzzer', name + '_fuzzer.c', 'fuzz.c', dependencies: uses, link_args: '-fsanitize=fuzzer',
    build_by_default: false)
endforeach
