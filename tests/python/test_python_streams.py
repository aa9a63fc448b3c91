import asyncio
import datetime
import signal
import sys
import threading
from decimal import Decimal

import eddy
import numpy as np
import pandas as pd
import pytest
from every_type import EVERY_TYPE


def ticks(first, count):
    return {"sym": pd.Categorical(["A", "B"] * (count // 2)), "n": np.arange(first, first + count)}


def printed(program, table, count):
    return program("sub", table, "--from", 0, "--count", count, "--format", "csv").stdout


@pytest.mark.parametrize("through", [lambda table: table, eddy.Table.to_pandas, eddy.Table.to_numpy])
def test_every_type_and_its_null_survives_the_round_trip(program, through):
    table = eddy.run(EVERY_TYPE)
    with eddy.Publisher("all", table.types) as publisher:
        assert publisher.publish(through(table)) == 2
        publisher.publish(through(eddy.subscribe("all", 0).read()))
    header, *rows = program.run(f"t = {EVERY_TYPE.strip()}\nt").stdout.splitlines()
    assert printed(program, "all", 4).splitlines() == [header, *rows, *rows]


def test_pandas_gets_its_own_kinds_of_column():
    frame = eddy.run(EVERY_TYPE).to_pandas()
    assert [frame[name].dtype.name for name in ("flag", "n", "price", "sym")] == [
        "boolean", "Int32", "float64", "category"]
    assert frame.iloc[1].drop("sizes").isna().all()
    assert list(frame.loc[0, ["month", "minute", "amount", "raw"]]) == [
        pd.Timestamp("2024-03-01"), pd.Timedelta("9h30m"), Decimal("-1.25"), b"raw"]


def test_a_new_table_takes_its_types_from_the_rows(program):
    frame = pd.DataFrame({"sym": pd.Categorical(["A", None]), "note": ["x", np.nan], "n": pd.array([1, None], "Int16"),
                          "day": [datetime.date(2024, 3, 1), None], "at": [datetime.time(9, 30), None],
                          "bids": [[1.5, None], []]},
                         index=pd.DatetimeIndex(["2024-03-01 10:00+01:00"] * 2, name="time"))
    eddy.publish("t", frame)
    assert eddy.subscribe("t", 0).read().types == {
        "time": "NANOTIMESTAMP", "sym": "SYMBOL", "note": "STRING", "n": "SHORT", "day": "DATE", "at": "NANOTIME",
        "bids": "DOUBLE[]"}
    assert printed(program, "t", 2).splitlines()[1:] == [
        '2024-03-01T09:00:00.000000000,A,x,1,2024-03-01,09:30:00.000000000,"[1.5,]"',
        "2024-03-01T09:00:00.000000000,,,,,,[]"]


def test_a_structured_array_fills_inline_arrays_by_name(program):
    rows = np.array([([1.5, 2.5], "A", 3)], [("Bids", "f8", 2), ("sym", "U4"), ("n", ">u2")])
    eddy.Publisher("book", {"sym": "SYMBOL", "n": "LONG", "bids": "DOUBLE[2]"}).publish(rows)
    assert printed(program, "book", 1) == 'sym,n,bids\nA,3,"[1.5,2.5]"\n'


@pytest.mark.parametrize("rows, cause", [
    ({"sym": ["A"]}, "lack the table's column 'n'"),
    ({"sym": ["A"], "n": [1], "m": [2]}, "no column 'm'"),
    ({"sym": ["A", "B"], "n": [1, 2**40]}, "column 'n': the value in row 1 does not fit INT"),
    ({"sym": ["A"], "n": ["many"]}, "column 'n'"),
    ({"sym": ["A", 5], "n": [1, 2]}, "column 'sym'"),
    ({"sym": ["A"], "n": [1, 2]}, "has 2 rows"),
])
def test_rows_that_do_not_fit_are_refused_whole(rows, cause):
    publisher = eddy.Publisher("t", {"sym": "SYMBOL", "n": "INT"})
    with pytest.raises(eddy.Error, match=cause):
        publisher.publish(rows)
    with pytest.raises(eddy.Timeout):
        eddy.subscribe("t", 0).read(0)


def test_a_kept_batch_never_changes():
    with eddy.Publisher("t", {"n": "LONG", "note": "STRING"}, capacity=1024) as publisher, eddy.subscribe("t") as rows:
        kept = []
        for first in range(0, 20000, 500):
            publisher.publish({"n": np.arange(first, first + 500), "note": [str(first)] * 500})
            kept.append(rows.read())
    eddy.drop("t")
    assert np.concatenate([batch["n"] for batch in kept]).tolist() == list(range(20000))
    assert all(set(batch["note"]) == {str(batch.offset)} for batch in kept)


def test_a_filter_keeps_each_rows_offset():
    eddy.publish("t", ticks(0, 10))
    batch = eddy.subscribe("t", 3, only=["A"]).read()
    assert batch.offsets.tolist() == batch["n"].tolist() == [4, 6, 8]
    assert eddy.subscribe("t", "latest_per_key").read()["n"].tolist() == [8, 9]


def test_a_durable_cursor_repeats_only_the_batch_that_failed():
    eddy.publish("t", ticks(0, 6))
    with pytest.raises(ZeroDivisionError), eddy.subscribe("t", 0, name="me", durable=True, max_rows=2) as rows:
        for batch in rows:
            assert 1 / (2 - batch.offset)
    with eddy.subscribe("t", 0, name="me", durable=True, timeout=0) as rows:
        assert [n for batch in rows for n in batch["n"]] == [2, 3, 4, 5]


def test_a_full_ring_times_out_and_names_the_subscriber():
    publisher = eddy.Publisher("t", {"n": "LONG"}, capacity=1024)
    with eddy.subscribe("t", name="sleepy"), pytest.raises(eddy.Timeout, match="sleepy"):
        publisher.publish({"n": np.arange(100000)}, timeout=0.05)


def test_waiting_lets_other_threads_run_until_the_stream_ends():
    publisher = eddy.Publisher("t", {"sym": "SYMBOL", "n": "LONG"}, capacity=1024)
    rows = eddy.subscribe("t")
    thread = threading.Thread(target=lambda: (publisher.publish(ticks(0, 50000)), publisher.end()))
    thread.start()
    assert sum(int(batch["n"].sum()) for batch in rows) == sum(range(50000))
    thread.join()


def test_asyncio_reads_while_other_tasks_run():
    publisher = eddy.Publisher("t", {"sym": "SYMBOL", "n": "LONG"})

    async def feed():
        for first in range(0, 10, 2):
            await asyncio.sleep(0.01)
            publisher.publish(ticks(first, 2))
        publisher.end()

    async def both():
        rows, task = eddy.subscribe("t", timeout=20), asyncio.create_task(feed())
        return [n async for batch in rows for n in batch["n"]], await task

    assert asyncio.run(both())[0] == list(range(10))


def test_asyncio_with_no_patience_reads_what_is_there():
    async def drain():
        return [n async for batch in eddy.subscribe("t", 0, timeout=0, max_rows=2) for n in batch["n"]]

    eddy.publish("t", ticks(0, 6))
    assert asyncio.run(drain()) == list(range(6))


@pytest.mark.parametrize("turns", range(6))
def test_a_cancelled_task_loses_no_batch(turns):
    async def read(rows, seen):
        async for batch in rows:
            seen += batch["n"].tolist()

    async def cancel_and_resume():
        rows, seen = eddy.subscribe("t", 0, timeout=20, max_rows=1), []
        task = asyncio.create_task(read(rows, seen))
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        await read(rows, seen)
        return seen

    with eddy.Publisher("t", {"sym": "SYMBOL", "n": "LONG"}) as publisher:
        publisher.publish(ticks(0, 6))
        publisher.end()
        assert asyncio.run(cancel_and_resume()) == list(range(6))


@pytest.mark.parametrize("wait", ["eddy.subscribe('t').read()", "eddy.subscribe('none', wait=None)",
                                  "eddy.run('do { x = 1 } while (true)')", "eddy.run('sleep(600000)')"])
def test_ctrl_c_ends_a_wait(program, wait):
    eddy.publish("t", ticks(0, 2))
    alarm = f"threading.Timer(0.2, os.kill, (os.getpid(), {int(signal.SIGINT)})).start()"
    listen = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = program.spawn(sys.executable, "-c", f"import eddy, os, signal, threading; {listen}; {alarm}; {wait}")
    assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]


def test_a_missing_table_is_named():
    with pytest.raises(eddy.NoSuchTable, match="nowhere"):
        eddy.subscribe("nowhere", wait=0.01)
