#!/usr/bin/env bash
set -euo pipefail
"$1/bench/join/joins"
"$1/bench/join/joins" memory
[[ -z ${PEER_PYTHON:-} || "asof join" != *"${WORKLOAD:-}"* ]] || "$PEER_PYTHON" "$(dirname "$0")/polars_asof.py"
