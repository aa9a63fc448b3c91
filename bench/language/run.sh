#!/usr/bin/env bash
# Times the evaluator, tables in memory, sorting, and factors in queries and engines. usage: run.sh BUILD
set -euo pipefail
here=$(dirname "$0")
"$1/bench/language/bench_language"
"$1/bench/language/factors" "$here/workloads.dos"
[[ -z ${PEER_PYTHON:-} ]] || POLARS_MAX_THREADS=1 "$PEER_PYTHON" "$here/polars_over.py"
