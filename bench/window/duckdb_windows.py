"""DuckDB's one-minute bars on one core, on rows like those of windows.c."""

import statistics
import time

import duckdb

ROWS = 10_000_000
TICKS = f"""create table ticks as select i // 100 as time, (hash(i) % 4000)::int as sym,
    100 + hash(i + 1, 1) % 1000 / 100 as price, (1 + hash(i + 2, 2) % 1000)::bigint as qty from range({ROWS}) t(i)"""
BARS = """create or replace table bars as select time // 60000, sym, first(price), max(price), min(price), last(price),
    sum(qty), sum(price * qty) / sum(qty) from ticks group by all"""


def nanoseconds_per_row(database: duckdb.DuckDBPyConnection) -> float:
    start = time.perf_counter_ns()
    database.execute(BARS)
    return (time.perf_counter_ns() - start) / ROWS


if __name__ == "__main__":
    connection = duckdb.connect(config={"threads": 1})
    connection.execute(TICKS)
    median = statistics.median(nanoseconds_per_row(connection) for _ in range(3))
    print(f"{'OHLC + vwap in DuckDB ' + duckdb.__version__:44} {median:10.1f}")
