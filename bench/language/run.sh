#!/usr/bin/env bash
# Times the evaluator, tables in memory, sorting, and the published workloads. usage: run.sh BUILD
set -euo pipefail
here=$(dirname "$0")
"$1/bench/language/bench_language"
"$1/bench/language/factors" "$here/workloads.dos"
