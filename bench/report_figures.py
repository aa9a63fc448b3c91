"""The lines that benchmarks print (figure.h), and each of Eddy's figures set against its references."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

TIME_UNIT = re.compile(r"(ns|us|µs|ms|s)\b")
EVEN = 1.05  # a smaller difference is noise


@dataclass(frozen=True)
class Figure:
    workload: str
    interface: str
    unit: str
    who: str
    value: float
    ratio: float | None = None

    @staticmethod
    def parse(line: str) -> "Figure":
        fields = [text.strip() for text in line.split("\t")]
        if len(fields) not in (5, 6) or not all(fields):
            raise ValueError("it needs five or six fields, none of them empty")
        numbers = [float(text) for text in fields[4:]]
        if not all(0 <= number < math.inf for number in numbers):
            raise ValueError("its numbers must be finite, and not negative")
        return Figure(fields[0], fields[1], fields[2], fields[3], *numbers)

    @property
    def is_eddy(self) -> bool:
        return self.who == "Eddy" or self.who.startswith("Eddy, ")

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")


@dataclass(frozen=True)
class Run:
    started: str = ""
    commit: str = ""
    machine: str = ""
    compiler: str = ""
    peers: dict[str, str] = field(default_factory=dict)


@dataclass
class Benchmark:
    name: str
    run: Run
    figures: list[Figure] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def read(self, lines: Iterable[str]) -> None:
        for line in map(str.rstrip, lines):
            if "\t" in line:
                try:
                    self.figures.append(Figure.parse(line))
                except ValueError as error:
                    self.failures.append(f"cannot read the line {line!r}: {error}")
            elif line:
                self.remarks.append(line)
        self.figures = medians(self.figures)


@dataclass(frozen=True)
class Row:
    """One of the two may be missing. `lead` is how many times better Eddy is: below 1, it is behind."""
    eddy: Figure | None
    reference: Figure | None
    lead: float | None = None

    @property
    def subject(self) -> Figure:
        figure = self.eddy or self.reference
        assert figure
        return figure

    @property
    def title(self) -> str:
        variant = self.eddy.who.partition(", ")[2] if self.eddy else ""
        return self.subject.workload + (f" [{variant}]" if variant else "")

    @property
    def verdict(self) -> str:
        if self.lead is None:
            return "NO REFERENCE" if self.eddy else "NO EDDY FIGURE"
        times = max(self.lead, 1 / self.lead if self.lead else math.inf)
        if times < EVEN:
            return "even"
        is_speed = self.subject.is_rate or TIME_UNIT.match(self.subject.unit)
        word = (("SLOWER", "faster") if is_speed else ("MORE", "less"))[self.lead > 1]
        return word if times == math.inf else f"{rounded(times, 2 if times >= 2 else 3)}x {word}"

    def summary(self) -> dict[str, object]:
        return {"workload": self.subject.workload, "interface": self.subject.interface, "unit": self.subject.unit,
                "eddy": self.eddy and self.eddy.who, "reference": self.reference and self.reference.who,
                "lead": None if self.lead == math.inf else self.lead, "verdict": self.verdict}


def rounded(value: float, digits: int = 3) -> str:
    """To that many significant digits, or to a whole number."""
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(value)))}f}" if value else "0"


def medians(figures: Iterable[Figure]) -> list[Figure]:
    """A line that is printed for each of several rounds counts once."""
    rounds = defaultdict(list)
    for figure in figures:
        rounds[replace(figure, value=0, ratio=None)].append(figure)
    merged = []
    for same in rounds.values():
        ratios = [figure.ratio for figure in same if figure.ratio]
        merged.append(replace(same[0], value=statistics.median(figure.value for figure in same),
                              ratio=statistics.median(ratios) if ratios else None))
    return merged


def lead_over(reference: Figure, eddy: Figure, ran_in_turns: bool) -> float:
    ours, theirs = (reference.ratio, 1.0) if ran_in_turns and reference.ratio else (eddy.value, reference.value)
    above, below = (ours, theirs) if eddy.is_rate else (theirs, ours)
    return above / below if below else math.inf if above else 1.0


def compare(figures: Iterable[Figure]) -> list[Row]:
    groups = defaultdict(list)
    for figure in figures:
        groups[figure.workload, figure.interface, figure.unit].append(figure)
    rows = []
    for group in groups.values():
        ours = [figure for figure in group if figure.is_eddy]
        theirs = [figure for figure in group if not figure.is_eddy]
        if ours and theirs:
            rows += [Row(eddy, peer, lead_over(peer, eddy, len(ours) == 1 or eddy.who == "Eddy"))
                     for eddy in ours for peer in theirs]
        else:
            rows += [Row(eddy, None) for eddy in ours] + [Row(None, peer) for peer in theirs]
    return rows


def worst_gaps(benchmarks: Iterable[Benchmark]) -> list[tuple[str, Row]]:
    """Where Eddy is behind, worst first, with the benchmark's name. A workload stands once, by its worst row."""
    behind = [(row.lead, benchmark.name, row) for benchmark in benchmarks for row in compare(benchmark.figures)
              if row.lead is not None and row.lead <= 1 / EVEN]
    worst: dict[tuple[str, str, str], tuple[str, Row]] = {}
    for _, name, row in sorted(behind, key=lambda gap: gap[0]):
        worst.setdefault((name, row.subject.workload, row.subject.interface), (name, row))
    return list(worst.values())
