#!/usr/bin/env bash
# run.sh BUILD: remote subscription, and then the connectors, with a mosquitto that it starts on loopback.
set -euo pipefail
PATH=$PATH:/usr/sbin
[[ -x $1/bench/bridge/remote ]] || { echo "this build has no libzmq" && exit; }
"$1/bench/bridge/remote"
[[ -x $1/bench/bridge/connectors ]] && command -v mosquitto >/dev/null ||
    { echo "the connectors need librdkafka, libmosquitto and mosquitto" && exit; }
settings=$(mktemp)
trap 'jobs -pr | xargs -r kill; wait; rm -f "$settings"' EXIT
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
printf '%s\n' "listener $port 127.0.0.1" "allow_anonymous true" "max_queued_messages 0" "max_inflight_messages 1000" \
    "set_tcp_nodelay true" "log_dest none" >"$settings"
mosquitto -c "$settings" &
for _ in {1..100}; do
    (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null && break
    sleep 0.05
done
"$1/bench/bridge/connectors" "$port"
