#!/usr/bin/env bash
# run.sh BUILD: the log, on the disk that holds BUILD.
set -euo pipefail
EDDY_DIR=$(mktemp -d /dev/shm/eddy-bench-XXXXXX)
data=$(mktemp -d "$1/bench-log-XXXXXX")
trap 'rm -rf "$EDDY_DIR" "$data"' EXIT
EDDY_DIR=$EDDY_DIR "$1/bench/log/bench_log" "$data"
