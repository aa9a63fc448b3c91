"""Each engine output appears exactly once, whatever is killed, restarted or deployed.

EDDY_KILLS=1000 makes the chaos test long.
"""

import itertools
import os
import random
import signal
import threading
import time
from pathlib import Path

import pytest
from agent_rig import SUMS, agents_fixture, assert_counted, count_up, parse, stream_in, wait_for, wipe  # noqa: F401

PERSISTENT_SUMS = SUMS + "enableTablePersistence(ticks)\nenableTablePersistence(totals)\n"

CHAIN = """
enableTableShareAndPersistence(streamTable(1:0, `time`sym`price, [TIMESTAMP, SYMBOL, DOUBLE]), "trades")
share streamTable(1:0, `time`sym`bid, [TIMESTAMP, SYMBOL, DOUBLE]) as quotes
share streamTable(1:0, `time`sym`close, [TIMESTAMP, SYMBOL, DOUBLE]) as bars
enableTableShareAndPersistence(streamTable(1:0, `sym`time`total, [SYMBOL, TIMESTAMP, DOUBLE]), "result")
joined = table(1:0, `time`sym`gap, [TIMESTAMP, SYMBOL, DOUBLE])
bar = createTimeSeriesEngine(name="bar", windowSize=10, step=10, metrics=<last(price)>, dummyTable=trades,
    outputTable=bars, timeColumn=`time, keyColumn=`sym)
total = createReactiveStateEngine(name="total", metrics=<[time, cumsum(gap) + ema(gap, 3)]>, dummyTable=joined,
    outputTable=result, keyColumn=`sym)
join = createAsofJoinEngine(name="join", leftTable=bars, rightTable=quotes, outputTable=total, metrics=<close - bid>,
    matchingColumn=`sym, timeColumn=`time)
subscribeTable(tableName="trades", actionName="bar", handler=bar)
subscribeTable(tableName="bars", actionName="left", handler=appendForJoin{join, true})
subscribeTable(tableName="quotes", actionName="right", handler=getRightStream(join))
"""


def kill_at_random(agents, draw, kills):
    for _ in range(kills):
        role = draw.choice(["worker", "worker", "worker", "persister", "supervisor"])
        if role == "supervisor":
            agents.agent.kill()
            agents.agent.wait()
            agents.start("pipeline.dos", ready=False)
        else:
            for line in agents.status(role):
                if line["pid"] and line["state"] != "down":
                    kill_if_ours(agents, line["pid"])
        time.sleep(draw.random() ** 3 * draw.choice([0.1, 0.1, 0.1, 1.5 if kills > 100 else 0.1]))


def kill_if_ours(agents, pid):
    try:
        if os.getpgid(pid) in [agent.pid for agent in agents.started]:
            os.kill(pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


def test_chaos_leaves_the_output_of_an_undisturbed_run(eddy, agents):
    agents.run(CHAIN)
    feeds = {"trades": stream_in(eddy, "trades"), "quotes": stream_in(eddy, "quotes")}
    lines = {"trades": ["time,sym,price\n"], "quotes": ["time,sym,bid\n"]}
    is_over = threading.Event()

    def feed():
        draw, now = random.Random(2), itertools.count(1700000000000)
        for table, publisher in feeds.items():
            publisher.stdin.write(lines[table][0])
        while not is_over.wait(0.001):
            table = draw.choice(list(feeds))
            batch = [f"{next(now)},S{draw.randrange(5)},{draw.randrange(1000) / 8}\n"
                     for _ in range(draw.randrange(1, 12))]
            lines[table] += batch
            feeds[table].stdin.write("".join(batch))

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        kill_at_random(agents, random.Random(3), int(os.environ.get("EDDY_KILLS", 30)))
    finally:
        is_over.set()
        feeder.join()
    loads = ""
    for table, publisher in feeds.items():
        publisher.stdin.close()
        assert publisher.wait(60) == 0
        eddy.write(f"{table}.csv", "".join(lines[table]))
        loads += f'{table}.append!(loadText("{table}.csv", schema=select name, typeString as type from ' \
                 f'schema({table}).colDefs))\n'
    expected = parse(eddy.run(CHAIN + loads + "result").stdout)
    assert len(expected) > 100
    found = agents.read("result", len(expected))
    # A join's order across keys depends on how its inputs interleave; that of each key does not.
    assert sorted(found, key=lambda row: row[0]) == sorted(expected, key=lambda row: row[0])
    wait_for(lambda: all(line["lag"] == 0 for line in agents.status("subscriber") if line["pid"]))
    assert agents.status("table", name="result")[0]["position"] == len(expected)


def test_timers_and_the_clock_are_replayed_into_a_table_with_other_publishers(eddy, agents):
    agents.run("""
        share streamTable(1:0, `sym`n, [SYMBOL, LONG]) as ticks
        share streamTable(1:0, `time`sym`n, [TIMESTAMP, SYMBOL, LONG]) as bars
        bar = createTimeSeriesEngine(name="bar", windowSize=5, step=5, metrics=<sum(n)>, dummyTable=ticks,
            outputTable=bars, useSystemTime=true, keyColumn=`sym)
        subscribeTable(tableName="ticks", actionName="bar", handler=def (msg) { getStreamEngine("bar").append!(msg) })
    """)
    feed = stream_in(eddy, "ticks")
    feed.stdin.write("sym,n\n")
    for _ in range(4):
        for _ in range(20):
            feed.stdin.write("A,1\n")
            time.sleep(0.001)
        agents.publish("bars", "time,sym,n", [("", "other", 1000)])
        agents.kill("worker")
    wait_for(lambda: int(agents.query("select sum(n) from bars")[0][0]) >= 4080)
    assert agents.query("select sum(n) from bars") == [["4080"]]
    times = agents.query('select time from bars where sym = "A"')
    assert len(times) == len({time for [time] in times})


def test_what_a_script_and_its_jobs_write_is_not_written_again(agents):
    agents.run(SUMS + """
        try { dropStreamTable("notes") } catch (error) {}
        share streamTable(1:0, [`n], [INT]) as notes
        insert into notes values(1)
        share streamTable(1:0, `sym`total, [SYMBOL, LONG]) as direct
        fed = createReactiveStateEngine(name="fed", metrics=<cumsum(n)>, dummyTable=ticks, outputTable=direct,
            keyColumn=`sym)
        warmupStreamEngine(fed, table(["A"] as sym, [1000] as n))
        insert into fed values("A", 0)
        def produce(target) { for (i in 1..200) { target.append!(table(["A"] as sym, [1] as n)); sleep(1) } }
        submitJob("ticks", "", produce, ticks)
        submitJob("fed", "", produce, fed)
    """)
    agents.publish("notes", "n", [(2,)])
    for _ in range(4):
        time.sleep(0.02)
        agents.kill("worker")
    agents.drain()
    agents.start("pipeline.dos")
    assert_counted(agents, 200)
    agents.read("direct", 201)
    assert agents.query("select total from direct") == [[str(1000 + n)] for n in range(201)]
    assert agents.query("select * from notes") == [["1"], ["2"]]


NOTES = "\nshare streamTable(1:0, [`n], [INT]) as notes\n"


@pytest.mark.parametrize("cleanup", [
    'try { dropStreamTable("notes") } catch (error) {}',
    'if (existsStreamTable("notes")) dropStreamTable("notes")',
    "try { undef(`notes, SHARED) } catch (error) {}",
    "if (defined(`notes, SHARED)) undef(`notes, SHARED)",
])
def test_a_script_that_clears_up_first_drops_its_table_only_for_other_columns(eddy, agents, cleanup):
    agents.run(cleanup + NOTES)
    agents.publish("notes", "n", [(1,)])
    agents.kill("worker")
    eddy("deploy", eddy.write("pipeline.dos", cleanup + NOTES + SUMS))
    assert agents.query("select * from notes") == [["1"]]
    eddy("deploy", eddy.write("pipeline.dos", cleanup + NOTES.replace("INT", "DOUBLE") + SUMS))
    agents.publish("notes", "n", [(2.5,)])
    agents.kill("worker")
    assert agents.query("select * from notes") == [["2.5"]]


def test_a_table_that_the_script_makes_and_drops_is_gone_after_a_restart(agents):
    agents.run(NOTES + NOTES.replace("notes", "drafts") + """
insert into drafts values(1)
notes.append!(select * from drafts)
dropStreamTable("drafts")""")
    agents.kill("worker")
    assert agents.query("select * from notes") == [["1"]]
    assert agents.query('table(existsStreamTable("drafts") as found)') == [["false"]]


def test_a_drop_that_a_revision_adds_takes_no_other_table(eddy, agents):
    script = 'try { dropStreamTable("notes") } catch (error) {}' + NOTES + NOTES.replace("notes", "drafts")
    agents.run(script)
    agents.publish("notes", "n", [(1,)])
    agents.publish("drafts", "n", [(2,)])
    eddy("deploy", eddy.write("pipeline.dos", 'dropStreamTable("drafts")\n' + script))
    assert agents.query("select * from notes") == [["1"]]
    assert agents.query("select * from drafts") == []


def test_a_worker_killed_inside_a_top_level_replay_goes_on_with_it(eddy, agents):
    sums = SUMS.replace("`sym`n, [SYMBOL, LONG]", "`time`sym`n, [TIMESTAMP, SYMBOL, LONG]")
    agents.start(eddy.write("pipeline.dos", sums + """
        replay(table(timestamp(1..300) as time, take("A", 300) as sym, take(1l, 300) as n), ticks, `time, `time,
            replayRate=1, preciseRate=true)
    """), ready=False)
    eddy("sub", "totals", "--wait", 30, "--from", 0, "--count", 50)
    os.kill(agents.status("worker")[0]["pid"], signal.SIGKILL)
    assert "ready" in agents.agent.stdout.readline()
    assert_counted(agents, 300)


def test_a_handler_is_not_called_again_for_messages_that_it_finished(agents):
    agents.run("""
        share streamTable(1:0, [`n], [INT]) as ticks
        share streamTable(1:0, [`n], [INT]) as orders
        subscribeTable(tableName="ticks", actionName="order", handler=def (msg) { orders.append!(msg) }, batchSize=2,
            throttle=600)
    """)
    for n in range(3):
        agents.publish("ticks", "n", [(n,)])
    wait_for(lambda: agents.status("subscriber", name="pipeline/order", position=3, waiting=1))
    agents.kill("worker")
    agents.publish("ticks", "n", [(3,)])
    assert agents.query("select * from orders") == [["0"], ["1"], ["2"], ["3"]]


def test_a_pipeline_resumes_after_a_restart_and_after_a_reboot(eddy, agents):
    agents.run(PERSISTENT_SUMS + 'insert into ticks values("A", 1)')
    count_up(agents, 1, 3)
    agents.drain()
    count_up(agents, 3, 5)
    agents.start("pipeline.dos")
    assert_counted(agents, 5)
    agents.drain()
    wipe(eddy.namespace)
    agents.start("pipeline.dos")
    count_up(agents, 5, 7)
    assert_counted(agents, 7)


def test_an_engine_that_a_rehearsal_does_not_reach_keeps_its_state(agents):
    agents.run("for (i in 1..2000) sleep(0)\n" + SUMS)
    count_up(agents, 0, 2)
    agents.drain()
    count_up(agents, 2, 4)
    agents.start("pipeline.dos")
    assert_counted(agents, 4)


def test_an_overwritten_input_stops_the_recovery_and_names_the_gap(eddy, agents):
    agents.run(SUMS.replace("as ticks", "as ticks\nenableTableCachePurge(ticks, 1000)"))
    count_up(agents, 0, 3)
    agents.drain()
    count_up(agents, 3, 10000)
    said = eddy("agent", "pipeline.dos", status=1).stderr
    assert "at offset 3" in said and "the oldest row left" in said
    agents.start("--fresh", "pipeline.dos")
    count_up(agents, 0, 1)
    assert agents.read("totals", 4)[3] == ["A", "1"]


def test_a_damaged_snapshot_is_named_and_loses_nothing(eddy, agents):
    agents.run(SUMS)
    count_up(agents, 0, 3)
    agents.drain()
    newest, previous = (eddy.folder / "data/pipelines/pipeline" / name for name in ("snapshot", "snapshot.old"))
    whole = previous.read_bytes()
    newest.write_bytes(whole[:60] + bytes([whole[60] ^ 1]) + whole[61:])
    previous.write_bytes(whole[:10])
    assert f"{newest} is damaged" in eddy("agent", "pipeline.dos", status=1).stderr
    count_up(agents, 3, 5)
    previous.write_bytes(whole)
    agents.start("pipeline.dos")
    assert "recovers from the snapshot before it" in agents.said()
    assert_counted(agents, 5)


def test_rows_flow_while_snapshots_cannot_be_written(eddy, agents):
    agents.run(SUMS)
    obstacle = eddy.folder / "data/pipelines/pipeline/snapshot.tmp"
    obstacle.mkdir()
    count_up(agents, 0, 3)
    wait_for(lambda: "cannot save a snapshot" in str(agents.status("worker")[0]["error"]))
    count_up(agents, 3, 6)
    assert_counted(agents, 6)
    os.kill(agents.pid("worker"), signal.SIGKILL)
    count_up(agents, 6, 9)
    wait_for(lambda: "next attempt" in agents.said())
    obstacle.rmdir()
    assert_counted(agents, 9)


def test_rows_flow_while_the_write_of_a_snapshot_is_blocked(eddy, agents):
    agents.run(SUMS)
    tasks = Path(f"/proc/{agents.pid('worker')}/task")
    os.mkfifo(eddy.folder / "data/pipelines/pipeline/snapshot.tmp")  # opening it waits for a reader

    def is_blocked():
        return any(path.read_text() in ("wait_for_partner", "fifo_open") for path in tasks.glob("*/wchan"))
    count_up(agents, 0, 3)
    wait_for(is_blocked)
    count_up(agents, 3, 3000)
    assert_counted(agents, 3000)
    assert is_blocked()


COUNTS = """
share streamTable(1:0, `sym`rows, [SYMBOL, LONG]) as counts
counter = createReactiveStateEngine(name="counter", metrics=<cumcount(n)>, dummyTable=ticks, outputTable=counts,
    keyColumn=`sym)
subscribeTable(tableName="ticks", actionName="counter", handler=counter)
"""


@pytest.mark.parametrize("kind", ["", "enableTableCachePurge(ticks, 100000)"], ids=["shared", "ring-only"])
def test_a_deployment_switches_at_one_offset_while_rows_flow(eddy, agents, kind):
    sums = SUMS.replace("as ticks", "as ticks\n" + kind)
    agents.run(sums + COUNTS)
    count_up(agents, 0, 5)
    assert_counted(agents, 5)
    eddy.write("pipeline.dos", sums.replace("cumsum(n)", "-cumsum(n)") + COUNTS.replace('"counter", h', '"renamed", h'))
    assert eddy("deploy", "--dry-run", "pipeline.dos").stdout.splitlines() == [
        "engine sums: changed, is warmed from the log without output", "engine counter: unchanged, keeps its state"]
    feed = stream_in(eddy, "ticks")
    feed.stdin.write("sym,n\n")
    deployment, end = eddy.spawn(eddy.program, "deploy", "pipeline.dos"), 6
    while deployment.poll() is None:
        feed.stdin.write("A,1\n")
        end += 1
        time.sleep(0.001)
    assert deployment.returncode == 0, deployment.stderr.read()
    feed.stdin.write("A,1\n")
    totals = [int(total) for _, total in agents.read("totals", end)]
    switch = sum(total > 0 for total in totals)
    assert 5 <= switch < end and totals == [n if n <= switch else -n for n in range(1, end + 1)]
    assert agents.read("counts", end) == [["A", str(n + 1)] for n in range(end)]


def test_a_renamed_engine_is_warmed_by_its_subscription(eddy, agents):
    agents.run(SUMS)
    count_up(agents, 0, 2)
    said = eddy("deploy", eddy.write("pipeline.dos", SUMS.replace('(name="sums"', '(name="other"') + COUNTS)).stdout
    assert "other: new, is warmed from the log" in said and "counter: new, starts empty" in said
    count_up(agents, 2, 3)
    assert_counted(agents, 3)


LOOPED = """
def one() { return 1 }
def scaled(n, by) { sum = 0; do { sum += by * one() } while (sum < n * by); return sum }
factor = 1
""" + SUMS.replace("cumsum(n)", "cumsum(scaled(n, factor))")


@pytest.mark.parametrize("old, new, fate, total", [
    ("return sum", "return 10 * sum", "changed", 30),
    ("return 1", "return 10", "changed", 30),
    ("factor = 1", "factor = 10", "changed", 30),
    ("return sum", "\n// a remark\nreturn (sum)", "unchanged", 3),
], ids=["function", "its callee", "its argument", "layout"])
def test_a_deployment_sees_into_functions_that_are_not_inlined(eddy, agents, old, new, fate, total):
    agents.run(LOOPED)
    count_up(agents, 0, 2)
    assert_counted(agents, 2)
    assert f"engine sums: {fate}" in eddy("deploy", eddy.write("pipeline.dos", LOOPED.replace(old, new))).stdout
    count_up(agents, 2, 3)
    assert agents.read("totals", 3)[2] == ["A", str(total)]


def test_a_script_with_an_error_leaves_the_old_one_running(eddy, agents):
    agents.run(SUMS)
    worker = agents.pid("worker")
    count_up(agents, 0, 2)
    for wrong, said in [("cumsum(n)", "'m'"), ("`sym`n", "other columns")]:
        eddy.write("pipeline.dos", SUMS.replace(wrong, wrong.replace("n", "m")))
        assert said in eddy("deploy", "pipeline.dos", status=1).stderr
    assert agents.pid("worker") == worker
    # A rehearsal inserts nothing, so only the new worker finds this fault.
    eddy.write("pipeline.dos", SUMS + 'share streamTable([1] as n) as more\ninsert into more values(2)\n'
                                      'if (size(more) > 1) throw "too many"')
    assert "too many" in eddy("deploy", "pipeline.dos", status=1).stderr
    count_up(agents, 2, 4)
    assert_counted(agents, 4)


def test_a_deployed_pipeline_stands_until_it_is_stopped(eddy, agents):
    agents.start()
    assert "engine sums: new" in eddy("deploy", eddy.write("sums.dos", SUMS)).stdout
    count_up(agents, 0, 2)
    agents.drain()
    agents.start()
    count_up(agents, 2, 4)
    assert_counted(agents, 4)
    eddy("stop", "sums")
    count_up(agents, 4, 6)
    agents.drain()
    agents.start()
    assert not agents.status("worker") and "no pipeline 'sums'" in eddy("stop", "sums", status=1).stderr
    eddy("deploy", "sums.dos")
    assert_counted(agents, 6)
