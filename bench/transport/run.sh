#!/usr/bin/env bash
# Latency and throughput between two processes, beside the references and the peers that are installed.
# $WORKLOAD, if set, picks the races whose title contains it.
set -e
"$1/bench/transport/bench_transport"
"$1/bench/transport/bench_keyed"
"$1/eddy" bench tables --figures --seconds 2
"$1/eddy" bench signal --figures --seconds 4
