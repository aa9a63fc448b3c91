"""replay and replayDS against a model, and the eddy replay command."""

import random
import subprocess
import time
from collections import Counter

import pytest


def clock(ms):
    return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"


def run_stored(eddy, script):
    return eddy("run", "--data", "data", "--format", "csv", eddy.write("script.dos", script)).stdout.split()


@pytest.mark.parametrize("order", ["sorted", "by symbol", "shuffled"])
def test_pieces_give_what_sorting_the_whole_query_gives(eddy, order):
    draw = random.Random(1)
    rows = [(draw.randint(1, 3), 34200000 + 1000 * draw.randrange(9000), draw.choice("ABC")) for _ in range(30000)]
    if order != "shuffled":
        rows.sort(key=lambda row: (row[0], row[2] if order == "by symbol" else "", row[1]))
    rows = [(*row, n) for n, row in enumerate(rows)]
    text = "".join(f"2024-03-0{day},{clock(ms)},{sym},{n}\n" for day, ms, sym, n in rows)
    eddy("import", "dfs://db/t", eddy.write("t.csv", "day,ts,sym,n\n" + text))
    by_time = sorted(rows, key=lambda row: row[:2])
    sums, running = {}, []
    for day, _, _, n in by_time:
        sums[day] = sums.get(day, 0) + n
        running.append(sums[day])
    cases = [
        ("<select * from t>, `day, `ts, [10:00:00, 11:00:00]", "`day, `ts", 9, [row[3] for row in by_time]),
        ("<select * from t>", "`day, `ts", 3, [row[3] for row in by_time]),
        ("<select day, ts, sym, n * 2 as n from t where day >= first, sym in wanted>, `day, `ts", "`day, `ts", 2,
         [2 * row[3] for row in by_time if row[0] >= 2 and row[2] != "B"]),
        ("<select day, ts, sym, cumsum(n) as n from t>, `day, `ts", "`day, `ts", 3, running),
        ("<select * from t where n = 7>, `day, `ts", "`day, `ts", 1, [7]),
        ("<select * from t where n < 0>, `day, `ts", "`day, `ts", 0, []),
        ("<select * from t>, `day, `ts", "`day, `ts, sortColumns=`sym", 3, [row[3] for row in sorted(rows)]),
        ("<select * from t>, `day, `ts", "`day", 3, [row[3] for row in by_time]),
    ]
    script, expected = "first = 2024.03.02\nwanted = `A`C\n", []
    for source in ('loadTable("dfs://db", "t")', "select * from t"):
        script += f"t = {source}\n"
        for number, (cut, columns, pieces, values) in enumerate(cases):
            script += f"""out = table(1:0, `day`ts`sym`n, [DATE, TIME, SYMBOL, LONG])
                ds = replayDS({cut})
                replay(ds, out, {columns}, parallelLevel={1 + number % 3})
                print(size(ds))
                select n from out\n"""
            expected += [str(pieces), "n", *map(str, values)]
    assert run_stored(eddy, script) == expected


def test_a_paced_replay_is_never_early_and_stops_between_batches_when_cancelled(eddy):
    script = """
        t = table(10:00:00.000 + [0, 1000, 1000, 2000, 36000000] as ts, 1..5 as n)
        share table(1:0, `ts`n, [TIME, INT]) as out
        job = submitJob("paced", "", replay{t, out, `ts, , 10, , , , true})
        do { sleep(1) } while (size(out) < 4)
        cancelJob(job)
        try { getJobReturn(job, true) } catch (failure) { print(size(out)) }
        select jobDesc, errorMsg from getJobStatus(job)"""
    start = time.monotonic()
    assert eddy.run(script).stdout == "4\njobDesc,errorMsg\nreplay,replay: job 'paced' was cancelled\n"
    assert time.monotonic() - start >= 0.2


TRADES = "time,sym,price\n" + "".join(f"1970-01-01T00:00:{second:02}.000,A,{second}.5\n" for second in (1, 2, 2, 9))
QUOTES = "sym,when\n" + "".join(f"A,1970-01-01T00:00:{second:02}.000\n" for second in (2, 3))
SOURCES = ["dfs://db/trades", "dfs://db/quotes"]


@pytest.fixture
def history(eddy):
    eddy("import", SOURCES[0], eddy.write("trades.csv", TRADES), "--types", "time:TIMESTAMP")
    eddy("import", SOURCES[1], eddy.write("quotes.csv", QUOTES), "--types", "when:TIMESTAMP")
    return eddy


def follow(eddy, *tables):
    return eddy.spawn(eddy.build / "tests" / "log" / "follower", *tables)


def lines(process):
    out = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    return out.splitlines()


def test_a_time_range_of_a_mixed_stream_is_decoded_by_the_sdk(history):
    follower = follow(history, "mixed")
    history("replay", *SOURCES, "--mixed", "mixed", "--from", "1970-01-01T00:00:02", "--to", "1970-01-01T00:00:09",
            "--speed", "100", "--wait-for", "follower", "--end")
    assert [line.split(" ", 2)[2] for line in lines(follower)] == ["trades A 2.5", "trades A 2.5", "quotes", "quotes"]


def test_in_lockstep_subscribers_and_timers_live_by_the_data(history):
    history.write("pipeline.dos", """
        share streamTable(1:0, `time`sym`price, [TIMESTAMP, SYMBOL, DOUBLE]) as trades
        share streamTable(1:0, `time`total, [TIMESTAMP, DOUBLE]) as bars
        share streamTable(1:0, [`time], [TIMESTAMP]) as calls
        engine = createTimeSeriesEngine("sums", 4000, 4000, <sum(price)>, trades, bars, useSystemTime=true)
        subscribeTable(tableName="trades", actionName="sum", handler=engine, msgAsTable=true)
        def note(msg) { print(long(now())) }
        subscribeTable(tableName="trades", actionName="note", handler=note, batchSize=9, throttle=2.5)""")
    follower = follow(history, "trades", "quotes", "bars")
    done = history("replay", *SOURCES, "--lockstep", "--script", "pipeline.dos", "--wait-for", "follower")
    assert lines(follower) == ["1000 trades", "2000 trades", "2000 trades", "2000 quotes", "3000 quotes", "4000 bars",
                               "9000 trades"]
    assert done.stdout.split() == ["3500", "9000"]


def test_in_lockstep_a_time_with_more_rows_than_the_ring_goes_through(eddy):
    times = "".join(f"1970-01-01T00:00:0{second}.000\n" * 70000 for second in (1, 2))
    eddy("import", "dfs://db/trades", eddy.write("t.csv", "time\n" + times))
    with open(eddy.folder / "seen", "w") as seen:
        follower = eddy.spawn(eddy.build / "tests" / "log" / "follower", "trades", stdout=seen)
        eddy("replay", "dfs://db/trades", "--lockstep", "--wait-for", "follower")
    assert follower.wait(60) == 0
    assert Counter((eddy.folder / "seen").read_text().splitlines()) == {"1000 trades": 70000, "2000 trades": 70000}


def test_in_lockstep_a_dead_subscriber_is_named(history):
    follower = follow(history, "trades")
    replay = history.spawn(history.program, "replay", SOURCES[0], "--lockstep", "--speed", "8", "--wait-for",
                           "follower")
    assert follower.stdout.readline() == "1000 trades\n"
    follower.kill()
    assert "subscriber 'follower' to table 'trades' has died" in replay.communicate(timeout=60)[1]


def test_a_subscriber_goes_back_to_the_wall_clock_when_its_replay_dies(history):
    follower = follow(history, "trades")
    replay = history.spawn(history.program, "replay", SOURCES[0], "--lockstep", "--speed", "0.001", "--wait-for",
                           "follower")
    assert follower.stdout.readline() == "1000 trades\n"
    replay.kill()
    replay.wait()
    history("replay", SOURCES[0], "--from", "1970-01-01T00:00:09")
    assert int(follower.stdout.readline().split()[0]) > 1e12


@pytest.mark.parametrize("args, status, message", [
    (["dfs://db/trade"], 1, "did you mean 'trades'"),
    (["trades"], 2, "like dfs://market/trades"),
    ([SOURCES[0], "--time", "tim"], 1, "no column 'tim'"),
    ([SOURCES[0], "--from", "noon"], 2, "--from takes a TIMESTAMP"),
    ([SOURCES[0], "--speed", "0"], 2, "--speed takes a number above 0"),
    ([SOURCES[0], SOURCES[1] + "=trades"], 1, "'sym' is column 1 of input 2, but column 2 of table 'trades'"),
])
def test_a_wrong_replay_is_refused(history, args, status, message):
    assert message in history("replay", *args, status=status).stderr


def test_columns_in_another_order_are_refused(eddy):
    eddy("import", "dfs://db/books", eddy.write("books.csv", "time,ask,bid\n09:30:00,2,1\n"))
    eddy("pub", "books", "--create", input="time,bid,ask\n09:29:00,1,2\n")
    said = eddy("replay", "dfs://db/books", status=1).stderr
    assert "'ask' is column 2 of the input, but column 3 of table 'books'" in said


def test_times_that_cannot_be_merged_leave_no_table(history):
    history("import", "dfs://db/clock", history.write("clock.csv", "time\n09:30:00\n"))
    assert "cannot be merged" in history("replay", "dfs://db/clock", *SOURCES, "--mixed", "all", status=1).stderr
    assert len(history("ls", "--format", "csv").stdout.splitlines()) == 1


def test_an_empty_range_is_told_of(history):
    assert "no row to replay" in history("replay", *SOURCES, "--from", "2024-03-01").stderr
    assert history("replay", *SOURCES).stderr == ""


def test_the_example_backtest_gives_equal_orders_twice(eddy):
    done = subprocess.run([eddy.root / "examples" / "backtest" / "run.sh", eddy.build], env=eddy.env, text=True,
                          capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.splitlines()[-1].split()[-3]) > 100
