"""Publishing and subscribing from Python, on one core. usage: streams.py BATCH_READER

The references move the same batches through a file in shared memory: as pickles, which is what multiprocessing does,
and as an Arrow stream.
"""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import eddy
import market
import numpy as np
from figure import MISSING, compare, race, use_one_core, wanted

ROWS, SINGLE_ROWS, BATCH, SUMMED_ROWS, ROUNDS = 500_000, 2000, 10_000, 1 << 22, 3
PICKLES, ARROWS = (f"{os.environ['EDDY_DIR']}/.{name}" for name in ("pickles", "arrows"))
pa: Any = None if "pyarrow" in MISSING else importlib.import_module("pyarrow")


def new_publisher(types: dict[str, str], rows: int) -> eddy.Publisher:
    with contextlib.suppress(eddy.NoSuchTable):
        eddy.drop("ticks")
    return eddy.Publisher("ticks", types, capacity=rows)


def time_moving(title: str, types: dict[str, str], batches: list[Any], size: int) -> None:
    """Batches are DataFrames, or for single rows dicts of lists, and are read back as the same."""
    if not wanted(title):
        return
    rows, is_single = size * len(batches), size == 1

    def publish() -> None:
        for batch in batches:
            publisher.publish(batch)

    def dump_pickles() -> None:
        with open(PICKLES, "wb", buffering=0) as out:
            for batch in batches:
                out.write(pickle.dumps(batch, 5))

    def dump_arrows() -> None:
        convert = pa.RecordBatch.from_pydict if is_single else pa.RecordBatch.from_pandas
        with pa.ipc.new_stream(ARROWS, convert(batches[0]).schema) as out:
            for batch in batches:
                out.write_batch(convert(batch))

    def subscribe() -> Iterator[Any]:
        with eddy.subscribe("ticks", (ROUNDS - 1) * rows, timeout=0, max_rows=size) as subscriber:
            for batch in subscriber:
                yield {name: batch[name] for name in types} if is_single else batch.to_pandas()

    def load_pickles() -> Iterator[Any]:
        with open(PICKLES, "rb") as source:
            yield from (pickle.load(source) for _ in batches)

    def load_arrows() -> Iterator[Any]:
        for batch in pa.ipc.open_stream(pa.memory_map(ARROWS)):
            yield batch.to_pydict() if is_single else batch.to_pandas(use_threads=False)

    with new_publisher(types, 2 * rows) as publisher:
        race(f"publish of {title}", "Python", "ns/row",
             {"Eddy": publish, "pickle": dump_pickles, "pyarrow": dump_arrows}, rows, ROUNDS)
    race(f"subscribe to {title}", "Python", "ns/row", {
        who: lambda read=read: [None for _ in read()]  # type: ignore[misc]
        for who, read in (("Eddy", subscribe), ("pickle", load_pickles), ("pyarrow", load_arrows))}, rows)


def time_summing(workload: str) -> None:
    def in_python() -> float:
        with eddy.subscribe("ticks", "oldest", timeout=0) as batches:
            start = time.perf_counter_ns()
            sum(batch["price"].sum() for batch in batches)
            return (time.perf_counter_ns() - start) / SUMMED_ROWS

    if wanted(workload):
        types = {name: market.TRADE_TYPES[name] for name in ("time", "sym", "price", "qty")}
        with new_publisher(types, SUMMED_ROWS) as publisher:
            publisher.publish(market.trades(SUMMED_ROWS)[list(types)])
        compare(workload, "Python", "ns/row",
                {"Eddy": in_python, "The C SDK": lambda: float(subprocess.check_output(sys.argv[1]).split()[0])})


def main() -> None:
    use_one_core()
    time_summing("Reading batches and summing a column")
    trades = market.trades(ROWS)
    books = trades[["time", "sym"]].assign(bids=list(trades["qty"].to_numpy()[:, None] - np.arange(10) / 100))
    for title, frame, types in (
            ("trades with a SYMBOL", trades, market.TRADE_TYPES),
            ("notes with a STRING", market.notes(ROWS // 2), market.NOTE_TYPES),
            ("books with an array", books[:ROWS // 10], {"time": "TIMESTAMP", "sym": "SYMBOL", "bids": "DOUBLE[]"})):
        batches = [frame[start:start + BATCH].copy() for start in range(0, len(frame), BATCH)]
        time_moving(f"{title}, {BATCH:,} rows a batch", types, batches, BATCH)
        singles = [{name: [cell.to_pydatetime() if name == "time" else cell.tolist() if name == "bids" else cell]
                    for name, cell in row.items()} for row in frame[:SINGLE_ROWS].dropna().to_dict("records")]
        time_moving(f"{title}, one row a batch", types, singles, 1)


main()
