#!/usr/bin/env bash
# Runs the feed, the pipeline and the strategy as three processes, in a namespace of their own: demo.sh BUILD_DIR [TICKS]
set -euo pipefail
build=${1:?usage: demo.sh BUILD_DIR [TICKS]} ticks=${2:-20000}

EDDY_DIR=$(mktemp -d /dev/shm/eddy-demo-XXXXXX)
EDDY_DATA=$(mktemp -d)
export EDDY_DIR EDDY_DATA
started=()
clean_up() {
    ((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
    wait
    rm -rf "$EDDY_DIR" "$EDDY_DATA"
}
trap clean_up EXIT

# The engine spins on the last core, and the strategy on the one before. With only two, the feed shares the strategy's.
read -ra cores < <(taskset -pc $$ | sed 's/.*: //; s/,/\n/g' | while IFS=- read -r first last; do
    seq "$first" "${last:-$first}"
done | tac | xargs)
engine_cores=()
((${#cores[@]} < 2)) || engine_cores=(--cores "${cores[0]}")
strategy_core=${cores[1]:-${cores[0]}}
feed_core=${cores[2]:-$strategy_core}

mkfifo "$EDDY_DATA/agent.out"
"$build/eddy" agent "${engine_cores[@]}" "$(dirname "$0")/pipeline.dos" >"$EDDY_DATA/agent.out" &
started+=($!)
read -r ready <"$EDDY_DATA/agent.out"
echo "$ready"

taskset -c "$strategy_core" "$build/examples/strategy" "$ticks" &
strategy=$!
started+=($strategy)
taskset -c "$feed_core" "$build/examples/feed" "$ticks"
wait $strategy
((${#cores[@]} > 2)) || echo "The feed and the strategy shared a core, so these include a switch between them; 'eddy bench signal' has none."
