"""compare.py EDDY: times workloads.py on one core and on all, and prints the lines of bench/figure.h.

Each figure is the best of three runs, with the kernels in the cache. $WORKLOAD, a regular expression, picks workloads
by title, and $ROWS resizes the table.
"""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any

from workloads import COLUMNS, PEER_PRELUDE, ROWS, SCRIPT_PRELUDE, WORKLOADS, Workload

RUNS = 3
TICKS = ["time", "sym", "price", "qty"]
rows = int(os.environ.get("ROWS", ROWS))


def picked(all_cores: bool) -> list[Workload]:
    return [workload for workload in WORKLOADS
            if re.search(os.environ.get("WORKLOAD", ""), workload.title) and (workload.uses_cores or not all_cores)]


def names_in(workloads: list[Workload]) -> set[str]:
    return {*TICKS, *re.findall(r"\w+", " ".join(workload.script for workload in workloads))}


def script_of(workloads: list[Workload], size: int) -> str:
    names = names_in(workloads)
    columns = ", ".join(f"{made[0]} as {name}" for name, made in COLUMNS.items() if name in names)
    lines = [SCRIPT_PRELUDE, f"rows = {size}", f"t = table({columns})", f"ticks = select {', '.join(TICKS)} from t",
             "ten = select top 10 * from ticks", "stored = NULL", "stream = NULL"]
    if "stored" in names:
        lines += ['stored = loadTable("dfs://bench", "ticks")', "stored.append!(ticks)"]
    if "stream" in names:
        lines += ["stream = streamTable(ticks)"]
    for number, workload in enumerate(workloads):
        lines += [f"def work{number}(t, ten, stored, stream){{\n{workload.script}\n}}",
                  "times = array(LONG, 0)",
                  f"for (run in 0:{RUNS}) {{",
                  f"start = now(true); work{number}(t, ten, stored, stream); times.append!(now(true) - start)",
                  "}", "print(min(times))"]
    return "\n".join(lines)


def run_eddy(eddy: str, workloads: list[Workload], size: int, **environment: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "queries.dos"
        script.write_text(script_of(workloads, size))
        subprocess.run([eddy, "import", "--data", folder, "--types", "sym:SYMBOL,qty:LONG", "dfs://bench/ticks", "-"],
                       input=",".join(TICKS) + "\n2024.03.01T09:30:00.000,S1,100.5,1\n", text=True, check=True,
                       capture_output=True)
        return subprocess.check_output([eddy, "run", "--data", folder, script], text=True,
                                       env={**os.environ, **environment}).split()


def time_peers(workloads: list[Workload], folder: Path) -> None:
    import numpy as np
    import polars as pl
    random = np.random.default_rng(1)
    scope: dict[str, Any] = {
        "np": np, "pl": pl, "c": pl.col, "rows": rows, "draw": lambda n: pl.lit(pl.Series(random.integers(0, n, rows))),
        "symbols": lambda ids, n: ids.cast(pl.UInt16 if n > 255 else pl.UInt8).cat.to(
            pl.Enum([f"S{number}" for number in range(n)]))}
    names = names_in(workloads)
    table = pl.select(**{name: eval(made[1], scope) for name, made in COLUMNS.items() if name in names}).rechunk()
    if "stored" in names:
        table.select(TICKS).write_parquet(folder / "ticks.parquet")
    scope.update(t=table, ten=table.select(TICKS).head(10), stored=pl.scan_parquet(folder / "ticks.parquet"))
    exec(PEER_PRELUDE, scope)
    for workload in workloads:
        exec("def work():\n" + textwrap.indent(workload.peer_code, "    "), scope)
        times = []
        for _ in range(RUNS):
            start = time.perf_counter_ns()
            scope["work"]()
            times.append(time.perf_counter_ns() - start)
        print(min(times))


def compare(eddy: str, cores: set[int], all_cores: bool) -> None:
    workloads = picked(all_cores)
    os.sched_setaffinity(0, cores)
    ours = run_eddy(eddy, workloads, rows)
    with tempfile.TemporaryDirectory() as folder:
        theirs = subprocess.check_output(
            [sys.executable, "-B", __file__, "--peers", folder, "all" if all_cores else "one"], text=True,
            env={**os.environ, "POLARS_MAX_THREADS": str(len(cores))}
        ).split() if importlib.util.find_spec("polars") else []
    for number, workload in enumerate(workloads):
        title = workload.title + (f", {len(cores)} cores" if all_cores else ", one core" if workload.uses_cores else "")
        count = workload.turns or rows
        for who, times in ("Eddy", ours), (workload.peer, theirs):
            if times:
                print(title, "script", workload.unit, who, f"{int(times[number]) / count:.4g}", sep="\t", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--peers":
        time_peers(picked(sys.argv[3] == "all"), Path(sys.argv[2]))
    else:
        allowed = os.sched_getaffinity(0)
        by_row = [workload for workload in picked(False) if workload.unit == "ns/row"]
        run_eddy(sys.argv[1], by_row, 10000, EDDY_EXECUTOR="compiled")
        compare(sys.argv[1], {max(allowed)}, False)
        if len(allowed) > 1 and picked(True):
            compare(sys.argv[1], allowed, True)
