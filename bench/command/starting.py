"""From starting a process to its end, or to its being ready."""

import os
import shutil
import sys
import time
from pathlib import Path

from figure import compare, race, wanted
from processes import agent, call, command, duckdb_words

ROUNDS = 9
PIPELINE = """
share streamTable(1:0, `sym`price, [SYMBOL, DOUBLE]) as ticks
share streamTable(1:0, `sym`trend, [SYMBOL, DOUBLE]) as trends
engine = createReactiveStateEngine(name="trend", metrics=<mavg(price, 2)>, dummyTable=ticks, outputTable=trends,
    keyColumn=`sym)
subscribeTable(tableName="ticks", actionName="trend", handler=engine)
insert into ticks values(`A`B`A, 1.0 2.0 3.0)
select * from trends
"""
QUERY = """select sym, avg(price) over (partition by sym rows 1 preceding)
    from (values ('A', 1.0), ('B', 2.0), ('A', 3.0)) ticks(sym, price)"""


def run_without_kernels() -> None:
    shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
    call("eddy", "run", "pipeline.dos")


def agent_until_ready() -> float:
    start = time.perf_counter_ns()
    with agent("--fresh", "pipeline.dos"):
        return (time.perf_counter_ns() - start) / 1e6


def milliseconds(*words: str) -> float:
    start = time.perf_counter_ns()
    call(*words)
    return (time.perf_counter_ns() - start) / 1e6


def main() -> None:
    Path("empty.dos").write_text("")
    Path("pipeline.dos").write_text(PIPELINE)
    Path("empty.c").write_text("int step(int x) { return x + 1; }\n")
    nothing, query = command("/bin/true"), command(*duckdb_words(QUERY))
    race("Start: eddy --version", "command", "ms", {"Eddy": command("eddy", "--version"), "/bin/true": nothing},
         rounds=ROUNDS)
    race("Start: eddy run of an empty script", "command", "ms", {
        "Eddy": command("eddy", "run", "empty.dos"), "/bin/true": nothing,
        "DuckDB in Python": command(*duckdb_words("select 1"))}, rounds=ROUNDS)
    race("Start: eddy run of a small pipeline, compiling its kernel", "command", "ms", {
        "Eddy": run_without_kernels, "cc of one line": command("cc", "-O2", "-shared", "-o", "empty.so", "empty.c"),
        "DuckDB in Python": query})
    race("Start: eddy run of a small pipeline, its kernel cached", "command", "ms", {
        "Eddy": command("eddy", "run", "pipeline.dos"), "DuckDB in Python": query}, rounds=ROUNDS)
    compare("Start: eddy agent with a small pipeline, until ready", "command", "ms", {
        "Eddy": agent_until_ready, "DuckDB in Python": lambda: milliseconds(*duckdb_words(QUERY))}, rounds=5)
    if wanted(workload := "Start: eddy exec of a small query"):
        with agent("--fresh", "pipeline.dos"):
            race(workload, "command", "ms", {
                "Eddy": command("eddy", "exec", "-c", "select * from trends"), "/bin/true": nothing,
                "DuckDB in Python": query}, rounds=ROUNDS)
    race("Start: Python importing the package", "Python", "ms", {
        name: command(sys.executable, "-c", f"import {name.lower()}")
        for name in ("Eddy", "numpy", "Polars", "DuckDB")}, rounds=5)


main()
