"""pandas reads the CSV file that files.c wrote, to the same types."""

import sys
import time

import pandas as pd

if __name__ == "__main__":
    start = time.perf_counter_ns()
    trades = pd.read_csv(sys.argv[1], dtype={"sym": "category"}, parse_dates=["time"], date_format="ISO8601")
    print(f"{'read CSV in pandas ' + pd.__version__:44} {(time.perf_counter_ns() - start) / len(trades):10.1f}")
