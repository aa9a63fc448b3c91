#!/usr/bin/env bash
# run.sh BUILD: replicated tables, on three NATS servers that it starts on loopback.
set -euo pipefail
[[ -x $1/bench/nats/bench_replication ]] || { echo "this build has no libnats" && exit; }
EDDY_DIR=$(mktemp -d /dev/shm/eddy-bench-XXXXXX)
data=$(mktemp -d "$1/bench-nats-XXXXXX")
pids=()
trap 'kill -9 "${pids[@]}" 2>/dev/null || true; sleep 0.2; rm -rf "$EDDY_DIR" "$data"' EXIT
mapfile -t urls < <(python3 -c '
import socket
for listener in [socket.create_server(("127.0.0.1", 0)) for _ in range(6)]:
    print("nats://%s:%d" % listener.getsockname())')
for i in 0 1 2; do
    PATH=$PATH:/usr/sbin nats-server -js -a 127.0.0.1 -p "${urls[i]##*:}" -n "s$i" -sd "$data/s$i" \
        --cluster_name bench --cluster "${urls[i + 3]}" --routes "${urls[3]},${urls[4]},${urls[5]}" 2>/dev/null &
    pids+=($!)
    disown # so that the shell does not report its death
done
sleep 2
EDDY_DIR=$EDDY_DIR EDDY_NATS=${urls[0]} "$1/bench/nats/bench_replication" "$data" "${pids[@]}"
