"""peers.py FOLDER: DuckDB on one core, over Parquet copies of the tables that bench_replay left there."""

import sys
import time

from figure import duck, show, use_one_core


def report(workload: str, rows: int, query: str) -> None:
    for _ in range(3):
        start = time.perf_counter()
        duck.execute(query).fetchall()
        show(workload, "script", "M rows/s", "DuckDB over Parquet", rows / (time.perf_counter() - start) / 1e6)


def main(folder: str) -> None:
    use_one_core()
    for table in "abc":
        types = "{'time': 'TIMESTAMP_NS'}"
        duck.execute(f"copy (from read_csv('{folder}/{table}.csv', types={types})) to '{table}.parquet'")
    rows = duck.execute("select count(*) from 'a.parquet'").fetchone()[0]
    union = " union all ".join(f"from '{table}.parquet'" for table in "abc")
    report("Replaying one stored table", rows,
           "select bit_xor(epoch_ns(time)), sum(strlen(sym)), sum(price), sum(qty) from 'a.parquet'")
    report("Replaying three stored tables in time order", 3 * rows,
           f"select last(time), last(sym), last(price), last(qty) from ({union} order by time offset 1)")


main(sys.argv[1])
