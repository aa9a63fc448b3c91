"""The commands that need no agent."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from agent_rig import SUMS, agents_fixture, parse, stream_in, wait_for  # noqa: F401

TABLE = "share streamTable(1:0, `sym`n, [SYMBOL, INT]) as ticks\n"


def test_every_command_has_help_and_refuses_a_wrong_option(eddy):
    names = re.findall(r"^  (\w+) ", eddy("--help").stdout, re.MULTILINE)
    assert {"run", "agent", "pub", "sub", "status"} <= set(names)
    manual = (eddy.root / "docs/cli.md").read_text()
    for name in names:
        assert eddy(name, "--help").stdout.startswith(f"usage: eddy {name}")
        assert "--nonsense" in eddy(name, "--nonsense", status=2).stderr
        assert f"eddy {name}" in manual


@pytest.mark.parametrize("words, status, said", [
    ("rnu", 2, "did you mean 'run'"),
    ("run", 2, "SCRIPT"),
    ("run a.dos b.dos", 2, "b.dos"),
    ("run --format xml a.dos", 2, "xml"),
    ("run --data= a.dos", 2, "--data needs a folder"),
    ("run missing.dos", 1, "missing.dos"),
    ("sub ticks --count many", 2, "many"),
    ("sub ticks", 1, "ticks"),
    ("pub ticks", 1, "ticks"),
    ("gen ticks", 1, "ticks"),
    ("exec -c 1", 1, "no agent is running"),
    ("exec size(ticks)", 1, "put -c before it"),
    ("import dfs://db/t a.csv --delimiter ab", 2, "one character"),
    ("stop pipeline", 1, "no agent is running"),
    ("agent --cores 1,,2", 2, "1,,2"),
    ("agent --cores 1000", 1, "core 1000"),
])
def test_a_wrong_call_is_named(eddy, words, status, said):
    assert said in eddy(*words.split(), status=status).stderr


@pytest.mark.parametrize("statement, said", [
    ('subscribeTable(tableName="tiks", handler=print)', "did you mean 'ticks'"),
    ('subscribeTable(tableName="ticks", handler=table(1:0, [`a], [INT]))', "handler cannot take"),
    ('subscribeTable(tableName="ticks", handler=table(1:0, `a`b, [SYMBOL, INT[]]))', "'b'"),
    ('subscribeTable(tableName="ticks", handler=def (a, b) { return a })', "takes 2 arguments"),
    ('subscribeTable(tableName="ticks", handler=def (a) { return a }, handlerNeedMsgId=true)', "and its id"),
    ('subscribeTable(tableName="ticks", handler=7)', "handler must be"),
    ('subscribeTable(tableName="ticks", handler=ticks)', "itself"),
    ('subscribeTable(tableName="ticks", handler=print, offset=5)', "offset 5"),
    ('subscribeTable(tableName="ticks", handler=print, offset=-2)', "persistOffset"),
    ('subscribeTable(tableName="ticks", handler=print, udpMulticast=true)', "udpMulticast"),
    ('for (i in 1..2) subscribeTable(tableName="ticks", actionName="twice", handler=print)', "'twice'"),
    ('setStreamTableFilterColumn(ticks, `n); subscribeTable(, "ticks", , , print, filter=["A"])', "column 'n'"),
    ('setStreamTableFilterColumn(ticks, `n); subscribeTable(, "ticks", , , print, filter=(4, 4))', "0 to 3"),
    ('setStreamTableFilterColumn(ticks, `m)', "'m'"),
    ('setStreamTableTimestamp(ticks, `n)', "temporal"),
    ('unsubscribeTable(tableName="ticks", actionName="none")', "'none'"),
    ('dropStreamTable("other")', "other"),
    ('t = ticks; dropStreamTable("ticks"); insert into t values("A", 1)', "dropped"),
    ('enableTableShareAndPersistence(streamTable([1] as n), "full")', "must be empty"),
    ('enableTableCachePurge(ticks, cachePurgeInterval=5)', "cacheRetentionTime"),
    ('update ticks set n = 1', "stream table"),
])
def test_a_wrong_shape_is_refused_by_name(eddy, statement, said):
    assert said in eddy.run(TABLE + statement, status=1).stderr.replace(statement, "")


def test_a_failed_message_goes_to_the_rejects_and_the_subscription_goes_on(eddy):
    done = eddy.run(TABLE + """
        share table(1:0, `sym`n, [SYMBOL, INT]) as seen
        def check(msg) { if (min(msg.n) < 0) throw "negative"; seen.append!(msg) }
        subscribeTable(tableName="ticks", actionName="check", handler=check, msgAsTable=true)
        share streamTable(1:0, `sym`n, [SYMBOL, INT]) as copies
        subscribeTable(tableName="ticks", actionName="copy", handler=copies)
        insert into ticks values(["A", "B"], [1, -1])
        dropStreamTable("copies")
        insert into ticks values("C", 1000)
        seen
        check_rejects
        select sym, n from copy_rejects
    """, status=1)
    assert done.stdout.splitlines() == ["sym,n", "C,1000", "sym,n,reason", "A,1,in check: negative",
                                        "B,-1,in check: negative", "sym,n", "C,1000"]
    assert "subscription 'check' has 2 rows that failed, in table 'check_rejects'" in done.stderr


def test_a_handler_that_fills_its_own_ring_is_an_error_and_no_hang(eddy):
    done = eddy.run("""
        enableTableShareAndCachePurge(streamTable(1:0, [`n], [INT]), "ticks", 1000)
        def echo(msg) { if (msg.n[0] == 1) ticks.append!(table(take(0, 5000) as n)) }
        subscribeTable(tableName="ticks", actionName="echo", handler=echo, msgAsTable=true)
        insert into ticks values(1)
    """, status=1)
    assert "table 'ticks' is full, and its subscription 'echo'" in done.stderr


def test_run_tells_of_rows_left_out_or_waiting(eddy):
    done = eddy.run("""
        share streamTable(1:0, `time`n, [TIMESTAMP, INT]) as ticks
        share streamTable(1:0, `time`n, [TIMESTAMP, LONG]) as bars
        engine = createTimeSeriesEngine(name="bar", windowSize=10, step=10, metrics=<sum(n)>, dummyTable=ticks,
            outputTable=bars, timeColumn=`time)
        subscribeTable(tableName="ticks", actionName="bar", handler=engine)
        subscribeTable(tableName="ticks", actionName="slow", handler=print, batchSize=100, throttle=600)
        insert into ticks values(timestamp([100, 200, 3]), [1, 2, 3])
        select n from bar_rejects
    """)
    assert parse(done.stdout) == [["3"]]
    for note in ["1 row left out, in table 'bar_rejects'", "1 window still open", "'slow' has 3 rows still waiting"]:
        assert note in done.stderr


def test_a_kept_data_folder_brings_persistent_tables_and_offsets_back(eddy):
    script = eddy.write("kept.dos", """
        enableTableShareAndPersistence(streamTable(1:0, [`sym], [SYMBOL]), "ticks")
        share streamTable(1:0, [`sym], [SYMBOL]) as seen
        subscribeTable(tableName="ticks", actionName="a", offset=-2, handler=seen, persistOffset=true)
        insert into ticks values("row " + string(size(ticks)))
        seen
    """)
    for run in range(3):
        assert parse(eddy("run", "--format", "csv", "--data", "kept", script).stdout) == [[f"row {run}"]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, None])
def test_run_leaves_nothing_behind(eddy, number):
    scratch = eddy.folder / "scratch"
    scratch.mkdir()
    script = eddy.write("long.dos", f"""
        enableTableShareAndPersistence(streamTable(1:0, [`n], [INT]), "ticks", asynWrite=false)
        insert into ticks values(1)
        print("started")
        {"do { insert into ticks values(1) } while (true)" if number else 'loadText("gate")'}
    """)
    os.mkfifo(eddy.folder / "gate")
    run = eddy.spawn(eddy.program, "run", script, env={**eddy.env, "TMPDIR": str(scratch)})
    assert run.stdout.readline() == "started\n"
    space = Path(re.search(r"/dev/shm/eddy-run-[^/]+", Path(f"/proc/{run.pid}/maps").read_text())[0])
    assert space.exists() and list(scratch.iterdir())
    if number:
        run.send_signal(number)
    else:
        (eddy.folder / "gate").write_text("a\n1\n")
    assert run.wait(30) == (-number if number else 0)
    assert not space.exists() and not list(scratch.iterdir()) and not list(eddy.namespace.iterdir())


def test_pub_and_sub_carry_rows_without_an_agent(eddy):
    eddy("pub", "ticks", "--create", input="sym,price\nA,1.5\nB,\n")
    follower = eddy.spawn(eddy.program, "sub", "ticks", "--from", 1, "--format", "jsonl")
    assert json.loads(follower.stdout.readline()) == {"sym": "B", "price": None}
    publisher = stream_in(eddy, "ticks")
    publisher.stdin.write('{"price": 2.25, "sym": "C"}\n')
    assert json.loads(follower.stdout.readline()) == {"sym": "C", "price": 2.25}
    publisher.stdin.close()
    assert publisher.wait(30) == 0
    assert "prise" in eddy("pub", "ticks", input="sym,prise\nA,1\n", status=1).stderr
    assert "not persistent" in eddy("pub", "ticks", "--sync", input="sym,price\nD,1\n", status=1).stderr
    eddy("pub", "ticks", "--end", input="sym,price\n")
    assert follower.wait(30) == 0
    assert "after 3 of 4 rows" in eddy("sub", "ticks", "--from", 0, "--count", 4, status=1).stderr
    for sym in "ABC":
        assert parse(eddy("sub", "ticks", "--from", "oldest", "--cursor", "mine", "-n", 1).stdout)[0][0] == sym
    assert parse(eddy("ls", "--format", "csv").stdout)[0][:3] == ["ticks", "ring-only", "3"]


def test_a_stopped_subscriber_is_named_by_pub_and_by_status(eddy, agents):
    eddy("pub", "ticks", "--create", input="n\n1\n")
    reader = eddy.spawn(eddy.program, "sub", "ticks", stdout=subprocess.DEVNULL)
    wait_for(lambda: agents.status("subscriber"))
    reader.send_signal(signal.SIGSTOP)
    assert str(reader.pid) in eddy("pub", "ticks", "--timeout", 0.05, input="n\n" + "1\n" * 200000, status=1).stderr
    [line] = agents.status("subscriber")
    assert (line["pid"], line["position"]) == (reader.pid, 1) and line["lag"] > 0 and "stalled" in line["state"]
    reader.kill()


def test_a_generated_struct_compiles_and_opens_its_table(eddy, agents):
    agents.run("""share streamTable(1:0, ["int", "bid px", 'a"*/b', "价格", "ok", "list", "wide"],
        [BOOL, DOUBLE[10], STRING, DECIMAL64(4), SYMBOL, INT[], DECIMAL128(2)]) as ticks""")
    eddy.write("ticks.h", eddy("gen", "ticks").stdout)
    eddy.write("main.c", '#include "ticks.h"\nint main(void) { eddy_sub_options options = {.columns = ticks_columns};'
                         'return !eddy_sub_open("ticks", &options); }')
    search = {**os.environ, "PKG_CONFIG_PATH": str(eddy.build / "meson-uninstalled")}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "eddy"], text=True, env=search).split()
    if b"__asan_init" in eddy.program.read_bytes():
        flags.append("-fsanitize=address,undefined")
    subprocess.run(["cc", "-Wall", "-Werror", "main.c", *flags], cwd=eddy.folder, check=True)
    subprocess.run(["./a.out"], cwd=eddy.folder, env={**eddy.env, "ASAN_OPTIONS": "detect_leaks=0"}, check=True)


def test_explain_and_compile_change_nothing(eddy):
    script = eddy.write("sums.dos", SUMS + 'insert into ticks values("A", 1)\ndo { sleep(1000) } while (true)')
    text = eddy("explain", script).stdout
    assert "table ticks: shared" in text and "subscription sums: ticks -> sums" in text and "cumsum" in text
    cache = eddy.folder / "cache"
    eddy("compile", script, env={"XDG_CACHE_HOME": str(cache)})
    assert list(cache.rglob("*.so"))
    assert not parse(eddy("ls", "--format", "csv").stdout)


def test_whatever_may_meet_in_an_engine_is_on_one_thread(eddy):
    text = eddy("explain", eddy.write("threads.dos", TABLE + """
        def make(name, output) {
            return createReactiveStateEngine(name=name, metrics=<prev(n)>, dummyTable=ticks, outputTable=output,
                keyColumn=`sym)
        }
        def deeper(msg) { getStreamEngine("last").append!(msg) }
        first = make("first", make("last", table(1:0, `sym`n, [SYMBOL, INT])))
        subscribeTable(tableName="ticks", actionName="chained", handler=first, hash=1)
        subscribeTable(tableName="ticks", actionName="named", handler=def (msg) { deeper(msg) }, hash=0)
        subscribeTable(tableName="ticks", actionName="apart", handler=make("other", table(1:0, `sym`n, [SYMBOL, INT])),
            hash=2)
    """)).stdout
    threads = dict(re.findall(r"subscription (\w+): .* on thread (\d+)", text))
    count = min(os.cpu_count(), 8)
    assert threads == {"chained": str(1 % count), "named": str(1 % count), "apart": str(2 % count)}


def test_the_demo_shows_signals_and_their_latency(eddy):
    done = subprocess.run([eddy.root / "examples/demo.sh", eddy.build, "2000"], env=eddy.env, capture_output=True,
                          text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert re.search(r"^(buy |sell) [A-Z]{4} ", done.stdout, re.MULTILINE) and "tick to signal, p99" in done.stdout
    for example in "feed", "strategy":
        assert len((eddy.root / f"examples/{example}.c").read_text().splitlines()) < 40
