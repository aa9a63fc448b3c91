#!/usr/bin/env bash
set -euo pipefail
"$1/eddy" run "$(dirname "$0")/queries.dos"
[[ -z ${PEER_PYTHON:-} ]] || "$PEER_PYTHON" "$(dirname "$0")/polars_queries.py"
