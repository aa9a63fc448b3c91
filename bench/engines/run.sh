#!/usr/bin/env bash
set -euo pipefail
"$1/bench/engines/reactive"
"$1/bench/engines/joins"
[[ -z ${PEER_PYTHON:-} ]] || "$PEER_PYTHON" "$(dirname "$0")/polars_asof.py"
