"""`eddy top`, `eddy trace` and `eddy doctor`."""

import json
import os
import pty
import select
import signal
import termios

import pytest
from agent_rig import SUMS, agents_fixture, wait_for  # noqa: F401

CHAIN = SUMS + """
share streamTable(1:0, `sym`twice, [SYMBOL, LONG]) as large
def keepLarge(msg) { large.append!(select sym, 2 * total from msg where total > 1) }
subscribeTable(tableName="totals", actionName="keep", handler=keepLarge, msgAsTable=true)
share streamTable(1:0, `sym`most, [SYMBOL, LONG]) as peaks
most = createReactiveStateEngine(name="most", metrics=<cummax(total)>, dummyTable=totals, outputTable=peaks,
    keyColumn=`sym)
subscribeTable(tableName="totals", actionName="most", handler=most)
"""


def lines_of(eddy, *words, **options):
    return [json.loads(line) for line in eddy(*words, "--format", "jsonl", **options).stdout.splitlines()]


def test_top_has_rates_and_memory_and_gives_one_frame_to_a_pipe(eddy, agents):
    agents.run(SUMS + 'share streamTable(1:0, [`n], [INT]) as still')
    feed = eddy.spawn("sh", "-c", "echo sym,n; while echo A,1; do sleep 0.01; done")
    eddy.spawn(eddy.program, "pub", "ticks", stdin=feed.stdout)

    def frame():
        lines = {(line["role"], line["name"]): line for line in lines_of(eddy, "top", "--interval", 0.1)}
        return lines["table", "ticks"]["rate"] and lines["subscriber", "pipeline/sums"]["rate"] and lines
    lines = wait_for(frame)
    assert lines["table", "still"]["rate"] == 0 and lines["table", "ticks"]["rate"] < 1000
    assert lines["table", "ticks"]["memory"] > 0 and lines["worker", "pipeline"]["memory"] > 0
    text = eddy("top", "--interval", 0.1).stdout
    assert text.count("rows/s") == 1 and "pipeline/sums" in text and "\033" not in text


@pytest.mark.parametrize("ending", ["q", "signal"])
def test_top_redraws_a_terminal_and_leaves_it_as_it_was(eddy, agents, ending):
    agents.run(SUMS)
    screen, terminal = pty.openpty()
    before, shown = termios.tcgetattr(terminal), bytearray()
    top = eddy.spawn(eddy.program, "top", "--interval", 0.1, stdin=terminal, stdout=terminal)

    def shows(text):
        if select.select([screen], [], [], 0.1)[0]:
            shown.extend(os.read(screen, 1 << 16))
        return text in shown
    wait_for(lambda: shows(b"pipeline/sums"))
    eddy.spawn(eddy.program, "sub", "ticks", "--cursor", "late\033[31m")
    wait_for(lambda: shows(b"31m"))
    assert b"\033[31m" not in shown
    os.write(screen, b"q") if ending == "q" else top.send_signal(signal.SIGINT)
    wait_for(lambda: shows(b"\033[?1049l"))
    assert top.wait(30) == 0 and termios.tcgetattr(terminal) == before
    os.close(screen)
    os.close(terminal)


def test_streaming_stat_has_the_subscriptions_of_every_pipeline(eddy, agents):
    other = "share streamTable(1:0, [`n], [INT]) as more\nsubscribeTable(, `more, `mute, , def (msg) {})"
    agents.start(eddy.write("one.dos", SUMS), eddy.write("other.dos", other))
    agents.publish("ticks", "sym,n", [("A", 1)] * 3)
    query = "select topic, processedMsgCount, batchSize from getStreamingStat().subWorkers order by topic"
    wait_for(lambda: agents.query(query) == [["local/more/mute", "0", ""], ["local/ticks/sums", "3", ""]])
    assert agents.query(query, "--pipeline", "other") == [["local/more/mute", "0", "0"], ["local/ticks/sums", "3", ""]]


def handle(agents, *numbers):
    """Publishes one batch, and waits until the chain has handled it."""
    agents.publish("ticks", "sym,n", [("A", n) for n in numbers])
    ticks = agents.status("table", name="ticks")[0]["position"]
    wait_for(lambda: len(agents.status("subscriber", position=ticks)) == 3)


def way(eddy, table, offset):
    return [(line["table"], line["offset"], line["rows"]) for line in lines_of(eddy, "trace", table, offset)]


def test_a_trace_leads_back_to_the_tick_with_the_time_of_each_hop(eddy, agents):
    agents.run(CHAIN)
    handle(agents, 1)
    assert "eddy trace --on peaks" in eddy("trace", "peaks", 0, status=1).stderr
    assert eddy("trace", "--on", "peaks").stdout.split("'")[1::2] == ["peaks", "totals", "ticks"]
    eddy("trace", "--on", "large")
    handle(agents, 10)
    handle(agents, 100, 1000)
    peak, total, tick = lines_of(eddy, "trace", "peaks", 1)
    assert [line["row"] for line in (peak, total, tick)] == ["sym=A most=11", "sym=A total=11", "sym=A n=10"]
    assert (peak["by"], total["by"]) == ("pipeline/most", "pipeline/sums")
    assert tick["time"] < total["time"] < peak["time"] and min(peak["wait_ns"], peak["work_ns"], total["work_ns"]) > 0
    assert way(eddy, "large", 0) == [("large", 0, 1), ("totals", 1, 1), ("ticks", 1, 1)]
    assert way(eddy, "peaks", "last") == [("peaks", 3, 1), ("totals", 2, 2), ("ticks", 2, 2)]
    assert "does not have row 0" in eddy("trace", "peaks", 0, status=1).stderr
    assert "no such row" in eddy("trace", "peaks", 4, status=1).stderr
    assert "'x'" in eddy("trace", "peaks", "x", status=2).stderr


def test_a_trace_outlives_its_worker_keeps_its_last_batches_and_goes_when_it_is_off(eddy, agents):
    agents.run(CHAIN)
    eddy("trace", "--on", "--batches", 2, "totals")
    handle(agents, 1)
    handle(agents, 2)
    worker = agents.kill("worker")
    handle(agents, 3)
    assert [way(eddy, "totals", n)[1] for n in (1, 2)] == [("ticks", 1, 1), ("ticks", 2, 1)]
    assert "older" in eddy("trace", "totals", 0, status=1).stderr
    eddy("trace", "--off", "totals")
    handle(agents, 4)
    assert "not traced" in eddy("trace", "totals", 3, status=1).stderr
    with open(f"/proc/{worker}/maps") as maps:
        assert ".trace" not in maps.read()


def test_a_trace_tells_of_a_timer_and_counts_only_the_rows_that_a_keyed_table_kept(eddy, agents):
    agents.run("""
        share streamTable(1:0, `sym`n, [SYMBOL, LONG]) as ticks
        share keyedStreamTable(`sym, 1:0, `sym`n, [SYMBOL, LONG]) as firsts
        subscribeTable(tableName="ticks", actionName="copy", handler=firsts)
        share streamTable(1:0, `time`total, [TIMESTAMP, LONG]) as bars
        bar = createTimeSeriesEngine(name="bar", windowSize=20, step=20, metrics=<sum(n)>, dummyTable=ticks,
            outputTable=bars, useSystemTime=true)
        subscribeTable(tableName="ticks", actionName="bar", handler=bar)
    """)
    for table in "firsts", "bars":
        eddy("trace", "--on", table)
    for names in "A", "AB", "BAC":
        agents.publish("ticks", "sym,n", [(name, 1) for name in names])
    wait_for(lambda: agents.status("subscriber", name="pipeline/copy", position=6))
    assert [way(eddy, "firsts", n)[1] for n in range(3)] == [("ticks", 0, 1), ("ticks", 1, 2), ("ticks", 3, 3)]
    wait_for(lambda: agents.status("table", name="bars")[0]["position"] and
             lines_of(eddy, "trace", "bars", "last")[0]["by"] == "pipeline/bar (timer)")


def findings(eddy, *words, **options):
    return {line["check"]: line for line in lines_of(eddy, "doctor", *words, **options)}


def test_doctor_makes_every_check_and_gives_each_warning_a_fix(eddy):
    found = findings(eddy)
    assert list(found) == ["shared memory", "huge pages", "io_uring", "RemoveIPC", "isolated cores", "shared caches",
                           "compiler"]
    assert all((line["verdict"] == "warning") == bool(line["fix"]) for line in found.values())
    assert found["compiler"]["verdict"] == "ok" and not list(eddy.namespace.glob("*.rows"))


def test_doctor_names_a_missing_compiler_core_and_namespace(eddy):
    found = findings(eddy, "--cores", 1000, env={"CC": "no-such-cc", "EDDY_DIR": "/dev/null/eddy"})
    assert "no-such-cc" in found["compiler"]["finding"] and "gcc" in found["compiler"]["fix"]
    assert "no core 1000" in found["isolated cores"]["finding"]
    assert "/dev/null/eddy" in found["shared memory"]["finding"]
    assert "fix: install gcc" in eddy("doctor", env={"CC": "no-such-cc"}).stdout
