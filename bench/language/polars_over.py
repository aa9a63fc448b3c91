"""The `context by` workloads of factors.c in Polars: ns per row."""

import random
import statistics
import time

import polars as pl

ROWS = 10_000_000


def main() -> None:
    symbols = [f"S{number:04}" for number in range(4000)]
    ticks = pl.DataFrame({"sym": pl.Series(random.choices(symbols, k=ROWS), dtype=pl.Categorical),
                          "price": [100 + random.randrange(1000) / 100 for _ in range(ROWS)]})
    price = pl.col("price")
    fast, slow = price.ewm_mean(span=20, adjust=False), price.ewm_mean(span=40, adjust=False)
    spread = 1000 * (fast - slow) / (fast + slow)
    workloads = {
        "nested ema": [spread.ewm_mean(span=10, adjust=False) - spread.ewm_mean(span=20, adjust=False)],
        "mavg + mstd of 20": [price.rolling_mean(20).alias("a"), price.rolling_std(20).alias("b")],
    }
    for title, items in workloads.items():
        times = []
        for _ in range(3):
            start = time.perf_counter_ns()
            ticks.lazy().select("sym", *(item.over("sym") for item in items)).collect()
            times.append((time.perf_counter_ns() - start) / ROWS)
        print(f"{'Polars ' + pl.__version__ + ' over: ' + title:44} {statistics.median(times):10.1f}")


if __name__ == "__main__":
    main()
