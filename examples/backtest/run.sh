#!/usr/bin/env bash
# run.sh [BUILD]: imports three tables, replays them into the strategy twice, and compares its orders.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
build=$(realpath "${1:-$here/../../build}")
work=$(mktemp -d /dev/shm/eddy-backtest-XXXXXX)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
cd "$work"
export EDDY_DIR=$work/import EDDY_DATA=$work/data

LC_ALL=C awk -f "$here/market.awk"
for table in trades quotes halts; do
    "$build/eddy" import "dfs://market/$table" "$table.csv"
done

for run in first second; do
    export EDDY_DIR=$work/$run
    "$build/examples/backtest/strategy" &
    "$build/eddy" replay dfs://market/{halts,quotes,trades} --lockstep --script "$here/pipeline.dos" \
        --wait-for strategy >"$run.orders"
    wait $!
done

head -3 first.orders
cmp first.orders second.orders
echo "both runs gave $(wc -l <first.orders) identical orders"
