#!/usr/bin/python3
"""Runs benchmarks, and reports each line of figure.h as a ratio to a reference of the same run.

    report.py BUILD [NAME...]   runs bench/NAME/run.sh for each name, or for all, and writes BUILD/bench-report/
    report.py -                 makes a table of the lines on standard input

$PEER_PYTHON names a Python that has Polars, DuckDB and pandas; without it those peers are left out.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import report_tables
from report_figures import Benchmark, Figure, Run, compare

HERE = Path(__file__).resolve().parent
PYTHON_PEERS = "from importlib.metadata import version as v; import sys; print(v(sys.argv[1]))"


def output_of(*command: str) -> str:
    """Empty if the program is missing or fails."""
    path = os.environ.get("PATH", "") + ":/usr/sbin"
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, stdin=subprocess.DEVNULL,
                                       timeout=20, env=os.environ | {"PATH": path}).strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def peer_versions() -> dict[str, str]:
    commands = {"Aeron": ["aeronmd", "-v"], "iceoryx": ["iox-roudi", "-v"], "nats-server": ["nats-server", "-v"]}
    for name, package in ("Concurrency Kit", "ck"), ("ZeroMQ", "libzmq"), ("nats.c", "libnats"):
        commands[name] = ["pkg-config", "--modversion", package]
    for name in "Polars", "DuckDB", "pandas", "pyarrow":
        commands[name] = [os.environ.get("PEER_PYTHON") or sys.executable, "-c", PYTHON_PEERS, name]
    found = {name: re.search(r"\d+(\.\d+)+", output_of(*command)) for name, command in commands.items()}
    return {name: version[0] for name, version in found.items() if version}


def compiler_of(build: Path) -> str:
    targets = json.loads((build / "meson-info/intro-targets.json").read_text())
    command = next(part["compiler"] for target in targets for part in target["target_sources"]
                   if part.get("language") == "c")
    return output_of(*command, "--version").partition("\n")[0]


def describe_run(build: Path) -> Run:
    model = re.search(r"^Model name:\s*(.*)", output_of("env", "LC_ALL=C", "lscpu"), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    return Run(
        started=time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
        commit=output_of("git", "-C", str(HERE), "describe", "--always", "--dirty") or "unknown",
        machine=f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, "
                f"{platform.system()} {platform.release()}",
        compiler=compiler_of(build),
        peers=peer_versions())


def run_benchmark(script: Path, build: Path, run: Run) -> Benchmark:
    benchmark = Benchmark(script.parent.name, run)
    if picked := os.environ.get("WORKLOAD"):
        benchmark.remarks.append(f"WORKLOAD was '{picked}', so some workloads may be left out")
    print(benchmark.name, end=": ", flush=True)
    start = time.monotonic()
    try:
        with tempfile.TemporaryFile("w+", errors="replace") as lines:  # a stray child would hold a pipe open
            status = subprocess.call([script, build], stdin=subprocess.DEVNULL, stdout=lines)
            lines.seek(0)
            benchmark.read(lines)
        if status != 0:
            benchmark.failures.append(f"run.sh ended with status {status}")
    except OSError as error:
        benchmark.failures.append(f"cannot start run.sh: {error.strerror}")
    print(f"{'FAILED after ' if benchmark.failures else ''}{time.monotonic() - start:.0f} s", flush=True)
    return benchmark


def save(benchmarks: Iterable[Benchmark], path: Path) -> None:
    def entry(benchmark: Benchmark) -> dict[str, Any]:
        return asdict(benchmark) | {"ratios": [row.summary() for row in compare(benchmark.figures)]}

    draft = path.with_suffix(".new")
    draft.write_text(json.dumps([entry(benchmark) for benchmark in benchmarks], indent=1) + "\n")
    draft.replace(path)


def load(path: Path) -> list[Benchmark]:
    try:
        return [Benchmark(entry["name"], Run(**entry["run"]), [Figure(**figure) for figure in entry["figures"]],
                          entry["remarks"], entry["failures"]) for entry in json.loads(path.read_text())]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError) as error:
        print(f"leaving out the earlier results, since {path} cannot be read: {error!r}", file=sys.stderr)
        return []


def run_and_report(folders: Path, build: Path, names: list[str]) -> int:
    known = sorted(script.parent.name for script in folders.glob("*/run.sh"))
    for name in names:
        if name not in known:
            print(f"there is no benchmark '{name}'; there are: {' '.join(known)}", file=sys.stderr)
            return 2
    import report_plots  # before anything runs, in case matplotlib is missing; and not for `-`, since it is slow

    out = build / "bench-report"
    out.mkdir(exist_ok=True)
    results = {benchmark.name: benchmark for benchmark in load(out / "report.json") if benchmark.name in known}
    run, fresh = describe_run(build), []
    for name in dict.fromkeys(names or known):
        fresh.append(run_benchmark(folders / name / "run.sh", build, run))
        results = dict(sorted((results | {name: fresh[-1]}).items()))
        save(results.values(), out / "report.json")
    print(report_tables.for_terminal(fresh))
    plots = {name: report_plots.draw(results[name], out) for name in results}
    for stale in set(out.glob("*.svg")).difference(*plots.values()):
        stale.unlink()
    (out / "report.md").write_text(report_tables.as_markdown(list(results.values()), run, plots))
    print(f"The table, JSON and plots are in {out}")
    return 1 if any(benchmark.failures for benchmark in fresh) else 0


def main(arguments: list[str]) -> int:
    if arguments == ["-"]:
        benchmark = Benchmark("input", Run())
        benchmark.read(sys.stdin)
        print(report_tables.for_terminal([benchmark]))
        return 1 if benchmark.failures else 0
    if not arguments or not Path(arguments[0], "meson-info").is_dir():
        print(__doc__, file=sys.stderr)
        return 2
    return run_and_report(HERE, Path(arguments[0]).resolve(), arguments[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
