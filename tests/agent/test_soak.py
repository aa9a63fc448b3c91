"""An agent's memory and descriptors stay flat while rows flow, and clients, engines and tables come and go.

EDDY_SOAK_SECONDS=1200 makes it long. With pytest's -s it prints what each process held.
"""

import itertools
import os
import re
import time
from pathlib import Path

import pytest
from agent_rig import agents_fixture, stream_in, wait_for  # noqa: F401

SECONDS = float(os.environ.get("EDDY_SOAK_SECONDS", 2))
ROUNDS, ROWS, SYMBOLS = 16, 1000, 50  # the least rounds, and the rows of each
WARM_UP = 70  # rounds, whose rows fill the rings and start the logs
ROUND_SECONDS = min(SECONDS / ROUNDS, 1)
SLACK = {"descriptors": 2, "threads": 1, "mappings": 8, "private kB": 2048}

PIPELINE = """
enableTableShareAndPersistence(streamTable(1:0, `time`sym`price`note, [TIMESTAMP, SYMBOL, DOUBLE, STRING]), "trades",
    cacheSize=2000)
share streamTable(1:0, `time`sym`bid, [TIMESTAMP, SYMBOL, DOUBLE]) as quotes
share streamTable(1:0, `sym`time`average`note, [SYMBOL, TIMESTAMP, DOUBLE, STRING]) as factors
share streamTable(1:0, `time`sym`gap, [TIMESTAMP, SYMBOL, DOUBLE]) as gaps
enableTableShareAndPersistence(streamTable(1:0, `time`sym`close`middle, [TIMESTAMP, SYMBOL, DOUBLE, DOUBLE]), "bars")
factor = createReactiveStateEngine(name="factor", metrics=<[time, mavg(price, 10), prev(note)]>, dummyTable=trades,
    outputTable=factors, keyColumn=`sym)
bar = createTimeSeriesEngine(name="bar", windowSize=200, step=200, metrics=<[last(price), med(price)]>,
    dummyTable=trades, outputTable=bars, timeColumn=`time, keyColumn=`sym)
gap = createAsofJoinEngine(name="gap", leftTable=trades, rightTable=quotes, outputTable=gaps, metrics=<price - bid>,
    matchingColumn=`sym, timeColumn=`time)
subscribeTable(tableName="trades", actionName="factor", handler=factor)
subscribeTable(tableName="trades", actionName="bar", handler=def (msg) { getStreamEngine("bar").append!(msg) },
    msgAsTable=true)
subscribeTable(tableName="trades", actionName="left", handler=getLeftStream(gap))
subscribeTable(tableName="quotes", actionName="right", handler=getRightStream(gap))
"""

COME = """
{share}(streamTable(1:0, `sym`total, [SYMBOL, DOUBLE]), "{name}")
engine = createReactiveStateEngine(name="{name}", metrics=<cumsum(price)>, dummyTable=trades, outputTable={name},
    keyColumn=`sym)
subscribeTable(tableName="trades", actionName="{name}", handler=engine)
"""

GO = """
unsubscribeTable(tableName="trades", actionName="{name}")
dropStreamEngine("{name}")
dropStreamTable("{name}")
"""


def held_by(pid):
    process = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
    return {"descriptors": len(os.listdir(process / "fd")), "threads": int(status["Threads"]),
            "mappings": (process / "maps").read_text().count("/dev/shm/"), "private kB": int(status["RssAnon"])}


def feed_round(feeds, number):
    for first in range(number * ROWS, (number + 1) * ROWS, 100):
        rows = [f"{1700000000000 + n},S{n % SYMBOLS},{n % 97}" for n in range(first, first + 100)]
        feeds["quotes"].stdin.write("".join(f"{row}\n" for row in rows))
        feeds["trades"].stdin.write("".join(f"{row},note {first}\n" for row in rows))


def play_round(agents, feeds, number):
    visitor = {"name": f"visitor{number}", "share": ["share", "enableTableShareAndPersistence"][number % 2]}
    agents.query(COME.format(**visitor))
    feed_round(feeds, number)
    agents.read(visitor["name"], ROWS)
    assert agents.query(f"select count(*) from {visitor['name']}") == [[str(ROWS)]]
    agents.query(GO.format(**visitor))


def wait_for_outputs(agents, rounds):
    wait_for(lambda: agents.status("table", name="factors", position=rounds * ROWS))
    wait_for(lambda: agents.status("table", name="gaps", position=rounds * ROWS - SYMBOLS))


@pytest.mark.timeout(SECONDS + 300)
def test_memory_and_descriptors_stay_flat(eddy, agents):
    agents.run(PIPELINE)
    feeds = {table: stream_in(eddy, table) for table in ("trades", "quotes")}
    feeds["trades"].stdin.write("time,sym,price,note\n")
    feeds["quotes"].stdin.write("time,sym,bid\n")
    pids = {role: agents.pid(role) for role in ("supervisor", "persister", "worker")}
    pids["publisher"] = feeds["trades"].pid
    for number in range(WARM_UP):
        feed_round(feeds, number)
    wait_for_outputs(agents, WARM_UP)

    samples, start = [], time.monotonic()
    while len(samples) < ROUNDS or time.monotonic() < start + SECONDS:
        play_round(agents, feeds, WARM_UP + len(samples))
        time.sleep(max(0, start + (len(samples) + 1) * ROUND_SECONDS - time.monotonic()))
        samples.append({role: held_by(pid) for role, pid in pids.items()})
    wait_for_outputs(agents, WARM_UP + len(samples))

    print(f"\n{len(samples)} rounds of {ROWS} rows; the least of each quarter:")
    quarters = [samples[len(samples) * n // 4:len(samples) * (n + 1) // 4] for n in range(4)]
    # A sanitizer keeps what is freed, and reports leaks itself.
    is_sanitized = "san.so" in Path(f"/proc/{pids['worker']}/maps").read_text()
    for role, what in itertools.product(pids, SLACK):
        least = [min(sample[role][what] for sample in quarter) for quarter in quarters]
        print(role, what, least)
        if what != "private kB" or not is_sanitized:  # a dropped table is let go of a moment later
            wait_for(lambda: held_by(pids[role])[what] <= least[1] + SLACK[what])
    assert not [*eddy.namespace.rglob("*visitor*"), *(eddy.folder / "data").rglob("*visitor*")]
