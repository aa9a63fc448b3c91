#!/usr/bin/env bash
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$1/bench/text/files" "$folder/trades"
[[ -z ${PEER_PYTHON:-} ]] || "$PEER_PYTHON" "$(dirname "$0")/pandas_csv.py" "$folder/trades.csv"
