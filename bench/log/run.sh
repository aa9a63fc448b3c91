#!/usr/bin/env bash
# run.sh BUILD: the log and replay, on the disk that holds BUILD.
set -euo pipefail
EDDY_DIR=$(mktemp -d /dev/shm/eddy-bench-XXXXXX)
data=$(mktemp -d "$1/bench-log-XXXXXX")
trap 'rm -rf "$EDDY_DIR" "$data"' EXIT
export EDDY_DIR
core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
"$1/bench/log/bench_log" "$data"
taskset -c "$core" "$1/bench/log/bench_replay" "$data"
[[ -z ${PEER_PYTHON:-} ]] || "$(dirname "$0")/../in_python.sh" "$1" "$(dirname "$0")/peers.py" "$(realpath "$data")"
