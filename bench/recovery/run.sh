#!/usr/bin/env bash
# How long an engine's output pauses when its worker is killed, and, with three NATS servers on loopback, when its host
# is stopped or killed. Each figure is the longest gap between two outputs, with a row about every 2 ms.
# The references are that gap with no fault, and the time that the NATS servers take to replace their own leader.
set -euo pipefail
eddy=$(realpath "${1:?usage: run.sh BUILD_DIR}")/eddy
work=$(mktemp -d) spaces=$(mktemp -d /dev/shm/eddy-bench-XXXXXX)
groups=()
clean_up() {
    for group in "${groups[@]}"; do kill -KILL -- "-$group" 2>/dev/null || true; done
    wait 2>/dev/null
    rm -rf "$work" "$spaces"
}
trap clean_up EXIT
cd "$work"

# start COMMAND...: in a process group of its own, whose id is then in $started
start() {
    setsid "$@" &
    started=$!
    groups+=("$started")
    disown
}

on() { EDDY_DIR=$spaces/$1 EDDY_DATA=$work/$1 "${@:2}"; }

start_agent() {
    : >"$1.out"
    on "$1" start "$eddy" agent "$2" >"$1.out" 2>"$1.err"
    until grep -q ready "$1.out"; do
        kill -0 "$started" || { cat "$1.err" >&2 && exit 1; }
        sleep 0.01
    done
}

start_feed() {
    on "$1" start bash -c '{ echo id,price; while echo $((RANDOM % 4000)),1; do sleep 0.001; done; } | "$0" pub ticks' "$eddy"
}

# figure WORKLOAD WHO MILLISECONDS
figure() { printf '%s\tcommand\tms\t%s\t%s\n' "$@"; }

# pause HOST WORKLOAD WHO SECONDS COMMAND...: runs the command, and says for how long the output then paused
pause() {
    local before
    sleep 1
    before=$(on "$1" "$eddy" exec -c 'size(trends)')
    "${@:5}"
    sleep "$4"
    figure "$2" "$3" "$(on "$1" "$eddy" exec -c "max(deltas((exec at from trends)[$((before - 1)):]))")"
}

engine='engine = createReactiveStateEngine(name="trend", metrics=<[now(), ema(price, 20)]>, dummyTable=ticks,
    outputTable=trends, keyColumn=`id)
subscribeTable(tableName="ticks", actionName="trend", handler=engine, raftGroup=1)'
ticks='1:0, `id`price, [INT, DOUBLE]' trends='1:0, `id`at`trend, [INT, TIMESTAMP, DOUBLE]'

restart="Pause when a worker is killed" stop="Pause when the active host is stopped"
crash="Pause when the active host is killed"
unset EDDY_NATS
printf '%s\n' "share streamTable($ticks) as ticks" "share streamTable($trends) as trends" "$engine" >local.dos
start_agent alone local.dos
start_feed alone
feed=$started
for _ in 1 2 3; do
    worker=$(on alone "$eddy" status --format csv | awk -F, '$3 == "worker" { print $2 }')
    pause alone "$restart" Eddy 0.5 kill -KILL "$worker"
    pause alone "$restart" "No fault" 0.5 true
done
kill -- "-$feed"

server=$(PATH=$PATH:/usr/sbin command -v nats-server) || { echo "nats-server is not installed" && exit 0; }
port=$((20000 + RANDOM % 10000))
servers=()
start_server() {
    start "$server" -js -a 127.0.0.1 -p $((port + $1)) -n "s$1" -sd "store$1" --cluster_name bench --no_advertise \
        --cluster "nats://127.0.0.1:$((port + 3 + $1))" \
        --routes "nats://127.0.0.1:$((port + 3)),nats://127.0.0.1:$((port + 4)),nats://127.0.0.1:$((port + 5))" 2>>nats.log
    servers[$1]=$started
}

leader() { grep -oP 'new metadata leader: s\K\d' nats.log | tail -1; }

# replace_leader WORKLOAD SIGNAL: the old one is then in $replaced
replace_leader() {
    local old begun=${EPOCHREALTIME//[.,]/} limit=$((SECONDS + 30))
    old=$(leader)
    kill "-$2" "${servers[old]}"
    while [[ $(leader) == "$old" ]]; do
        ((SECONDS < limit)) || { echo "the NATS servers chose no new leader" >&2 && exit 1; }
        sleep 0.002
    done
    figure "$1" "NATS replacing its leader" $(((${EPOCHREALTIME//[.,]/} - begun) / 1000))
    replaced=$old
}

for n in 0 1 2; do start_server "$n"; done
sleep 2
export EDDY_NATS=nats://127.0.0.1:$port,nats://127.0.0.1:$((port + 1)),nats://127.0.0.1:$((port + 2))
printf '%s\n' "haStreamTable(1, table($ticks), \`ticks, 100000)" "haStreamTable(1, table($trends), \`trends, 100000)" >tables.dos
printf '%s\n' "$(<tables.dos)" "$engine" >replicated.dos
start_agent watcher tables.dos
start_agent first replicated.dos
first=$started
start_agent second replicated.dos
second=$started
start_feed watcher
pause watcher "$stop" Eddy 1.5 kill -TERM "$first"
start_agent first replicated.dos
pause watcher "$crash" Eddy 3.5 kill -KILL -- "-$second"
replace_leader "$stop" INT
sleep 0.5
start_server "$replaced"
sleep 2
replace_leader "$crash" KILL
