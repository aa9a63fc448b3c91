#!/usr/bin/env bash
set -euo pipefail
PYTHONPATH=$1/python exec "${PEER_PYTHON:-/usr/bin/python3}" "$(dirname "$0")/python.py" "$1/bench/python/batch_reader"
