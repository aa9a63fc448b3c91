# Built by run.sh, with clang.
executable('plan_fuzzer', 'plan_fuzzer.c', dependencies: script_dep, link_args: '-fsanitize=fuzzer',
  build_by_default: false)
