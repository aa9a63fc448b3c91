#!/usr/bin/env bash
set -euo pipefail
exec "${PEER_PYTHON:-python3}" -B "$(dirname "$0")/compare.py" "$1/eddy"
