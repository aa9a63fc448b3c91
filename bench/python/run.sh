#!/usr/bin/env bash
set -euo pipefail
here=$(dirname "$0")
"$here/../in_python.sh" "$1" "$here"/streams.py "$(realpath "$1")/bench/python/batch_reader"
"$here/../in_python.sh" "$1" "$here"/engines.py
