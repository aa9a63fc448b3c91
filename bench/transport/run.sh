#!/usr/bin/env bash
# Latency and throughput between two processes, beside the references and the peers that are installed.
# $WORKLOAD, if set, picks the races whose title contains it. A race reports only the placements of the cores that it
# met, and $RACE_SECONDS gives it longer to meet both.
set -e
seconds=${RACE_SECONDS:-2}
"$1/bench/transport/bench_transport" "$seconds"
"$1/bench/transport/bench_keyed"
"$1/eddy" bench tables --figures --seconds "$seconds"
"$1/eddy" bench signal --figures --seconds "$((2 * seconds))"
