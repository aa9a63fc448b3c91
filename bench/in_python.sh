#!/usr/bin/env bash
# in_python.sh BUILD SCRIPT [ARGUMENT...]: runs a benchmark in the Python that has the peers, where it can import eddy,
# figure and market. Its current folder, namespace, data folder and kernel cache are new, and are removed afterwards.
set -euo pipefail
build=$(realpath "$1") script=$(realpath "$2") here=$(realpath "$(dirname "$0")")
work=$(mktemp -d "$build/bench-work-XXXXXX")
EDDY_DIR=$(mktemp -d /dev/shm/eddy-bench-XXXXXX)
trap 'rm -rf "$work" "$EDDY_DIR"' EXIT
export EDDY_DIR EDDY_DATA=$work/data XDG_CACHE_HOME=$work/cache PYTHONPATH=$build/python:$here PATH=$build:$PATH
export OPENBLAS_NUM_THREADS=1 # its threads spin for a while after numpy is imported
cd "$work"
"${PEER_PYTHON:-/usr/bin/python3}" "$script" "${@:3}"
