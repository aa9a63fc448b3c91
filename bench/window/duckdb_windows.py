"""DuckDB's bars and sessions on one core, on rows like those of windows.c."""

import os
import time

import duckdb

ROWS = 10_000_000
TICKS = f"""create table ticks as select i // 100 as time, (hash(i) % 4000)::int as sym,
    100 + hash(i + 1, 1) % 1000 / 100 as price, (1 + hash(i + 2, 2) % 1000)::bigint as qty from range({ROWS}) t(i)"""
BAR = "first(price), max(price), min(price), last(price), sum(qty), sum(price * qty) / sum(qty)"
STARTS = "select *, coalesce(time - lag(time) over (partition by sym order by time) >= 200, true) as starts from early"
NUMBERED = f"select *, sum(starts::int) over (partition by sym order by time) as session from ({STARTS})"
# Each with its rows. Sessions are slow, so they take the early ones.
QUERIES = {
    "1-minute OHLC + vwap": (f"select time // 60000, sym, {BAR} from ticks group by all", ROWS),
    "bars of 12 ticks": (f"select time // 500, sym, {BAR} from ticks group by all", ROWS),
    "sessions of 150 ticks": (f"select min(time), sym, {BAR} from ({NUMBERED}) group by sym, session", ROWS // 10),
}


def main() -> None:
    picked = {title: query for title, query in QUERIES.items() if os.environ.get("WORKLOAD", "") in title}
    database = duckdb.connect(config={"threads": 1})
    if picked:
        database.execute(TICKS)
        database.execute(f"create table early as from ticks limit {ROWS // 10}")
    for title, (query, rows) in picked.items():
        for _ in range(3):
            start = time.perf_counter_ns()
            database.execute(f"create or replace table result as {query}")
            print(f"{title}\tscript\tns/row\tDuckDB\t{(time.perf_counter_ns() - start) / rows:.5g}")


if __name__ == "__main__":
    main()
