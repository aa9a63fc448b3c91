"""What benchmarks in Python share: the lines of figure.h, taking turns, and the peers, on one thread each.

$WORKLOAD picks the workloads whose titles contain it.
"""

import importlib
import importlib.util
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sized
from typing import Any

os.environ["POLARS_MAX_THREADS"] = "1"
MISSING = [name for name in ("Polars", "DuckDB", "pyarrow") if not importlib.util.find_spec(name.lower())]
pl: Any = None if "Polars" in MISSING else importlib.import_module("polars")
duck: Any = None if "DuckDB" in MISSING else importlib.import_module("duckdb").connect(config={"threads": 1})
NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6}


def use_one_core() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def wanted(workload: str) -> bool:
    return os.environ.get("WORKLOAD", "") in workload


def show(workload: str, interface: str, unit: str, who: str, value: float, ratio: float = 0) -> None:
    print(workload, interface, unit, who, f"{value:.5g}", *[f"{ratio:.4g}"] * (ratio > 0), sep="\t", flush=True)


def compare(workload: str, interface: str, unit: str, entrants: Mapping[str, Callable[[], float]],
            rounds: int = 3) -> None:
    """Each entrant gives its own figure. The first is Eddy; one that is named after a missing peer is left out."""
    if not wanted(workload):
        return
    present = {who: measure for who, measure in entrants.items() if not who.startswith(tuple(MISSING))}
    turns = [[measure() for measure in present.values()] for _ in range(rounds)]
    for place, who in enumerate(present):
        ratio = 0 if who.startswith("Eddy") else statistics.median(turn[0] / turn[place] for turn in turns)
        show(workload, interface, unit, who, statistics.median(turn[place] for turn in turns), ratio)


def race(workload: str, interface: str, unit: str, entrants: Mapping[str, Callable[[], object]], count: int = 1,
         rounds: int = 3) -> None:
    """Times each entrant, over `count` of what the unit is per. Those that give rows must give equally many."""
    lengths: dict[str, int] = {}

    def timed(who: str) -> Callable[[], float]:
        def measure() -> float:
            start = time.perf_counter_ns()
            result = entrants[who]()
            elapsed = time.perf_counter_ns() - start
            if isinstance(result, Sized):
                lengths[who] = len(result)
            if len(set(lengths.values())) > 1:
                raise SystemExit(f"{workload}: the numbers of rows differ: {lengths}")
            return elapsed / NANOSECONDS[unit.partition("/")[0]] / count
        return measure

    compare(workload, interface, unit, {who: timed(who) for who in entrants}, rounds)
