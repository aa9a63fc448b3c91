"""peers.py EDDY FOLDER: DuckDB and pandas on one core, over the files that bench_replay left; and eddy import."""

import importlib
import subprocess
import sys
import time
from collections.abc import Callable


def report(name: str, rows: int, work: Callable[[], object]) -> None:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"{name}: {rows / min(times) / 1e6:.1f} M rows/s", flush=True)


def main(eddy: str, folder: str) -> None:
    database = importlib.import_module("duckdb").connect(config={"threads": 1})
    for table in "abc":
        types = "{'time': 'TIMESTAMP_NS'}"
        database.execute(f"copy (from read_csv('{folder}/{table}.csv', types={types})) to '{folder}/{table}.parquet'")
    rows = database.execute(f"select count(*) from '{folder}/a.parquet'").fetchone()[0]
    scan = f"select bit_xor(epoch_ns(time)), sum(strlen(sym)), sum(price), sum(qty) from '{folder}/a.parquet'"
    union = " union all ".join(f"from '{folder}/{table}.parquet'" for table in "abc")
    merge = f"select last(time), last(sym), last(price), last(qty) from ({union} order by time offset 1)"
    report("DuckDB scans one table", rows, lambda: database.execute(scan).fetchall())
    report("DuckDB merges three", 3 * rows, lambda: database.execute(merge).fetchall())

    pandas = importlib.import_module("pandas")
    report("pandas reads a CSV file", rows, lambda: pandas.read_csv(f"{folder}/a.csv", parse_dates=["time"]))
    tables = iter(range(9))
    report("eddy imports it into a new table", rows, lambda: subprocess.run(
        [eddy, "import", "--data", folder, f"dfs://imports/t{next(tables)}", f"{folder}/a.csv"],
        check=True, capture_output=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
