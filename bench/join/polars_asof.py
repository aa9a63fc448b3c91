"""Polars' asof join on one core, on rows like those of joins.c."""

import os
import statistics
import time

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl  # noqa: E402

ROWS = 5_000_000
SYMBOLS = pl.Enum([f"S{number:04}" for number in range(4000)])


def ticks(seed: int) -> pl.DataFrame:
    row = pl.int_range(ROWS)
    return pl.select(time=row // 100, sym=(row.hash(seed) % 4000).cast(pl.UInt16).cast(SYMBOLS),
                     price=100 + row.hash(seed + 2) % 1000 / 100).set_sorted("time")


def nanoseconds_per_row(trades: pl.DataFrame, quotes: pl.DataFrame) -> float:
    start = time.perf_counter_ns()
    trades.join_asof(quotes, on="time", by="sym", check_sortedness=False)
    return (time.perf_counter_ns() - start) / (2 * ROWS)


if __name__ == "__main__":
    left, right = ticks(1), ticks(2)
    median = statistics.median(nanoseconds_per_row(left, right) for _ in range(5))
    print("asof join", "script", "ns/row", "Polars", f"{median:.5g}", sep="\t")
