"""The report as text for a terminal, and as Markdown."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from report_figures import Benchmark, Row, Run, compare, rounded, worst_gaps

HEADINGS = ["Workload", "Through", "Unit", "Eddy", "Reference", "Its figure", "Eddy is"]
NUMBERS = {"Eddy", "Its figure"}
GAPS_SHOWN = 20

Table = list[list[str]]  # the headings, then the rows


def cells(row: Row) -> list[str]:
    return [row.title, row.subject.interface, row.subject.unit, rounded(row.eddy.value) if row.eddy else "",
            row.reference.who if row.reference else "", rounded(row.reference.value) if row.reference else "",
            row.verdict]


def figure_table(benchmark: Benchmark) -> Table:
    table, previous = [HEADINGS], None
    for row in compare(benchmark.figures):
        repeated = 4 if row.eddy and row.eddy == previous else 0
        table.append([""] * repeated + cells(row)[repeated:])
        previous = row.eddy
    return table


def gap_table(benchmarks: Sequence[Benchmark]) -> Table:
    return [["Benchmark", *HEADINGS]] + [[name, *cells(row)] for name, row in worst_gaps(benchmarks)[:GAPS_SHOWN]]


def failures(benchmarks: Sequence[Benchmark]) -> list[str]:
    return [f"{benchmark.name} FAILED: {failure}" for benchmark in benchmarks for failure in benchmark.failures]


def aligned(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table)]
    return ["  ".join(cell.rjust(width) if heading in NUMBERS else cell.ljust(width)
                      for heading, width, cell in zip(table[0], widths, row)).rstrip()
            for row in table] if len(table) > 1 else []


def for_terminal(benchmarks: Sequence[Benchmark]) -> str:
    lines = []
    for benchmark in benchmarks:
        lines += ["", f"== {benchmark.name}", *aligned(figure_table(benchmark)), *benchmark.remarks]
    if gaps := aligned(gap_table(benchmarks)):
        lines += ["", "== worst gaps", *gaps]
    return "\n".join(lines + [""] + failures(benchmarks))


def piped(table: Table) -> str:
    rule = ["--:" if heading in NUMBERS else "---" for heading in table[0]]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
                     for row in [table[0], rule, *table[1:]]) if len(table) > 1 else ""


def described(run: Run) -> str:
    peers = ", ".join(f"{name} {version}" for name, version in run.peers.items()) or "none"
    return f"{run.started}, commit {run.commit}, on {run.machine}, built with {run.compiler}. Peers: {peers}."


def as_markdown(benchmarks: Sequence[Benchmark], run: Run, plots: Mapping[str, Sequence[Path]]) -> str:
    blocks = ["# Benchmarks", f"Run at {described(run)}",
              "Where Eddy and a reference ran in turns, the verdict is the median of their ratios, and so may differ "
              "from the ratio of the two figures.", *(f"**{failure}**" for failure in failures(benchmarks))]
    for benchmark in benchmarks:
        blocks.append(f"## {benchmark.name}")
        if benchmark.run != run:
            blocks.append(f"From an earlier run, at {described(benchmark.run)}")
        blocks += [piped(figure_table(benchmark)), "\n".join(f"    {remark}" for remark in benchmark.remarks)]
        blocks += [f"![{plot.stem}]({plot.name})" for plot in plots[benchmark.name]]
    blocks += ["## Worst gaps", piped(gap_table(benchmarks)) or "Eddy is behind no reference."]
    return "\n\n".join(filter(None, blocks)) + "\n"
