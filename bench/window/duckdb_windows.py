"""DuckDB's bars and sessions on one core, on rows like those of windows.c."""

import statistics
import time

import duckdb

ROWS = 10_000_000
TICKS = f"""create table ticks as select i // 100 as time, (hash(i) % 4000)::int as sym,
    100 + hash(i + 1, 1) % 1000 / 100 as price, (1 + hash(i + 2, 2) % 1000)::bigint as qty from range({ROWS}) t(i)"""
BAR = "first(price), max(price), min(price), last(price), sum(qty), sum(price * qty) / sum(qty)"
QUERIES = {
    "OHLC + vwap": f"select time // 60000, sym, {BAR} from ticks group by all",
    "sessions": f"""select min(time), sym, {BAR} from (
        select *, sum(begins) over (partition by sym order by time) as number from (
            select *, coalesce(time - lag(time) over (partition by sym order by time) >= 200, true)::int as begins
            from ticks)) group by sym, number""",
}


def nanoseconds_per_row(database: duckdb.DuckDBPyConnection, query: str) -> float:
    start = time.perf_counter_ns()
    database.execute(f"create or replace table result as {query}")
    return (time.perf_counter_ns() - start) / ROWS


if __name__ == "__main__":
    connection = duckdb.connect(config={"threads": 1})
    connection.execute(TICKS)
    for title, text in QUERIES.items():
        median = statistics.median(nanoseconds_per_row(connection, text) for _ in range(3))
        print(f"{title + ' in DuckDB ' + duckdb.__version__:44} {median:10.1f}")
