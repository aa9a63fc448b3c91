"""The queries of queries.dos in Polars, on one core. Its rows stay in input order, which spares it moving them."""

import os
import statistics
import time
from typing import Callable

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl  # noqa: E402

ROWS = 10_000_000
SYMBOLS = pl.Enum([f"S{number}" for number in range(4000)])


def ema(column: pl.Expr, window: int) -> pl.Expr:
    return column.ewm_mean(span=window, adjust=False).over("sym")


def nested(ticks: pl.DataFrame) -> pl.DataFrame:
    fast, slow, spread = pl.col("fast"), pl.col("slow"), pl.col("spread")
    means = ticks.select("sym", fast=ema(pl.col("price"), 20), slow=ema(pl.col("price"), 40))
    return means.select("sym", spread=1000 * (fast - slow) / (fast + slow)).select(
        "sym", ema(spread, 10) - ema(spread, 20))


def windows(ticks: pl.DataFrame) -> pl.DataFrame:
    price = pl.col("price")
    return ticks.select("sym", mean=price.rolling_mean(20).over("sym"), spread=price.rolling_std(20).over("sym"))


def bars(ticks: pl.DataFrame) -> pl.DataFrame:
    price, qty = pl.col("price"), pl.col("qty")
    return ticks.group_by("sym", pl.col("time") // 60000).agg(
        open=price.first(), high=price.max(), low=price.min(), close=price.last(), vwap=(price * qty).sum() / qty.sum())


def nanoseconds_per_row(query: Callable[[pl.DataFrame], pl.DataFrame], ticks: pl.DataFrame) -> float:
    start = time.perf_counter_ns()
    query(ticks)
    return (time.perf_counter_ns() - start) / ROWS


if __name__ == "__main__":
    row = pl.int_range(ROWS)
    table = pl.select(time=row // 100, sym=(row.hash(1) % 4000).cast(pl.UInt16).cast(SYMBOLS),
                      price=100 + row.hash(2) % 1000 / 100, qty=(1 + row.hash(3) % 1000).cast(pl.Int64))
    for title, run in {"nested ema": nested, "mavg + mstd": windows, "minute bars": bars}.items():
        median = statistics.median(nanoseconds_per_row(run, table) for _ in range(3))
        print(f"{title} in Polars {pl.__version__}, per row: {median:.1f} ns")
