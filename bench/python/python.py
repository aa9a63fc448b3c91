"""The Python package against the C SDK and Polars, on one core. usage: python.py BATCH_READER"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import eddy
import numpy as np
import pandas as pd

ROWS = 10_000_000
RING = 1 << 22
FACTOR = """
    def trend(p){ f = ema(p, 20); s = ema(p, 40); d = 1000 * (f - s) / (f + s); return ema(d, 10) - ema(d, 20) }
    select sym, trend(price) as factor from ticks context by sym"""


def timed(work: Callable[[], object], rows: int) -> Callable[[], float]:
    def nanoseconds_per_row() -> float:
        start = time.perf_counter_ns()
        work()
        return (time.perf_counter_ns() - start) / rows
    return nanoseconds_per_row


def compare(title: str, ours: Callable[[], float], peer: Callable[[], float]) -> None:
    rounds = [(ours(), peer()) for _ in range(3)]
    medians = [statistics.median(column) for column in zip(*((a, b, b / a) for a, b in rounds))]
    print(f"{title:44}", *(f"{median:10.2f}" for median in medians))


def read_in_python() -> float:
    with eddy.subscribe("ticks", "oldest", timeout=0) as rows:
        return timed(lambda: sum(batch["price"].sum() for batch in rows), RING)()


def factor_in_polars(ticks: pd.DataFrame) -> Callable[[], object]:
    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars as pl

    def ema(values: pl.Expr, window: int) -> pl.Expr:
        return values.ewm_mean(span=window, adjust=False).over("sym")

    price, fast, slow, spread = map(pl.col, ("price", "fast", "slow", "spread"))
    query = (pl.from_pandas(ticks).lazy().with_columns(fast=ema(price, 20), slow=ema(price, 40))
             .with_columns(spread=1000 * (fast - slow) / (fast + slow))
             .select("sym", ema(spread, 10) - ema(spread, 20)))
    return lambda: query.collect()


def main() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    random = np.random.default_rng(1)
    symbols = pd.Categorical.from_codes(random.integers(0, 4000, ROWS), [f"S{n}" for n in range(4000)])
    ticks = pd.DataFrame({"time": np.arange(ROWS), "price": 100 + random.random(ROWS), "qty": 1, "sym": symbols})
    print(f"{'ns per row':44} {'Python':>10} {'peer':>10} {'speed-up':>10}")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as os.environ["EDDY_DIR"]:
        types = {"time": "LONG", "sym": "SYMBOL", "price": "DOUBLE", "qty": "LONG"}
        eddy.Publisher("ticks", types, capacity=RING).publish(ticks[:RING])
        compare("reading batches, against C", read_in_python,
                lambda: float(subprocess.check_output(sys.argv[1]).split()[0]))
    if "PEER_PYTHON" in os.environ:
        ticks = ticks[["sym", "price"]]
        compare("ema factor, frame to frame, against Polars",
                timed(lambda: eddy.run(FACTOR, {"ticks": ticks}).to_pandas(), ROWS),
                timed(factor_in_polars(ticks), ROWS))


main()
