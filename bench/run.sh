#!/usr/bin/env bash
# run.sh BUILD [NAME...]: runs bench/NAME/run.sh for each name, or for all.
# $PEER_PYTHON names a Python that has Polars and DuckDB; without it those peers are left out.
set -euo pipefail
here=$(dirname "$0")
build=$(realpath "$1")
shift
mapfile -t known < <(cd "$here" && dirname -- */run.sh)
for name in "${@:-${known[@]}}"; do
    [[ -x $here/$name/run.sh ]] || { echo "there is no benchmark '$name'; there are: ${known[*]}" >&2 && exit 2; }
    printf '\n== %s\n' "$name"
    "$here/$name/run.sh" "$build"
done
