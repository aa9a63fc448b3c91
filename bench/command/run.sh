#!/usr/bin/env bash
set -euo pipefail
here=$(dirname "$0")
"$here/../in_python.sh" "$1" "$here"/starting.py
"$here/../in_python.sh" "$1" "$here"/moving.py
