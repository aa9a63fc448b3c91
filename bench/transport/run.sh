#!/usr/bin/env bash
# Round trips and throughput between two processes, beside the references and the peers that are installed.
exec "$1/bench/transport/bench_transport"
