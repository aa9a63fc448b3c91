#!/usr/bin/env bash
set -euo pipefail
"$1/bench/window/windows"
"$1/bench/window/memory"
[[ -z ${PEER_PYTHON:-} ]] || "$PEER_PYTHON" "$(dirname "$0")/duckdb_windows.py"
