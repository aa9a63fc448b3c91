#!/usr/bin/env bash
# $EDDY_BENCH_DATA names the folder of the real files, which are not part of the project.
set -euo pipefail
here=$(dirname "$0")
data=${EDDY_BENCH_DATA:-}
[[ -d $data ]] || { echo "skipped: there is no folder of real files; set EDDY_BENCH_DATA" && exit; }
"$here/../in_python.sh" "$1" "$here/real_files.py" "$(realpath "$data")"
