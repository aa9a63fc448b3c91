"""A benchmark's SVG plots: ratio bars, throughput bars, and a curve for each workload with four percentiles or more."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from report_figures import EVEN, Benchmark, Figure, Row, compare, rounded

# Mid tones on no background can be read on a light page and on a dark one.
INK, AHEAD, BEHIND = "#777f89", "#2f81f7", "#e0701a"
EDDY_COLOURS = [AHEAD, "#12a5a5", "#8a63e8", "#62a8e5"]
PEER_COLOURS = [BEHIND, INK, "#d1478c", "#b39500", "#4f9e3d", "#a9704b"]
STYLE = {
    "svg.fonttype": "none", "svg.hashsalt": "eddy", "font.size": 9, "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False, "text.color": INK, "axes.labelcolor": INK, "axes.edgecolor": INK, "xtick.color": INK,
    "ytick.color": INK, "grid.color": INK, "grid.alpha": 0.25, "axes.axisbelow": True, "axes.spines.top": False,
    "axes.spines.right": False, "axes.titlesize": 10, "axes.titlelocation": "left", "legend.frameon": False,
}
BAR_INCHES, BARS_ON_A_PAGE = 0.2, 48
PERCENTILE_UNIT = re.compile(r"(.+) p(\d\d?(?:\.\d+)?)")
CURVE_POINTS = 4

Item = TypeVar("Item")
Plot = tuple[str, Canvas]  # with the end of its file's name


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower().replace(",", "")).strip("-")


def paged(items: Sequence[Item], most: int = BARS_ON_A_PAGE) -> Iterator[tuple[str, Sequence[Item]]]:
    """In even parts, each with what sets its file's name apart."""
    pages = math.ceil(len(items) / most)
    for page in range(pages):
        yield f"-{page + 1}" * (pages > 1), items[page * len(items) // pages:(page + 1) * len(items) // pages]


def palette(figures: Iterable[Figure]) -> dict[str, str]:
    ours, theirs = cycle(EDDY_COLOURS), cycle(PEER_COLOURS)
    return {who: next(ours if is_eddy else theirs) for who, is_eddy in {f.who: f.is_eddy for f in figures}.items()}


def new_axes(title: str, width: float, height: float) -> Any:
    axes = Canvas(figsize=(width, height)).add_axes((0, 0, 1, 1))
    axes.set_title(title)
    return axes


def bar_axes(title: str, labels: Sequence[str]) -> Any:
    axes = new_axes(title, 4.5, BAR_INCHES * (len(labels) + 0.5))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.25, -0.75)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return axes


def ratio_bars(name: str, rows: Sequence[Row]) -> Iterator[Plot]:
    bars = [(row, row.reference.who, row.lead) for row in rows if row.reference and row.lead and row.lead < math.inf]
    for page, some in paged(bars):
        yield f"ratios{page}", ratio_page(name, some)


def ratio_page(name: str, bars: Sequence[tuple[Row, str, float]]) -> Canvas:
    """What all the bars have in common stands once, in the title."""
    ways = [(row.subject.interface, row.subject.unit) for row, _, _ in bars]
    shared = [len(set(column)) == 1 for column in zip(*ways)]
    peers = {who for _, who, _ in bars}

    def bracketed(way: tuple[str, str], common: bool) -> str:
        words = ", ".join(word for word, is_shared in zip(way, shared) if is_shared == common)
        return words and f" ({words})"

    labels = [row.title + bracketed(way, False) + f" against {who}" * (len(peers) > 1)
              for (row, who, _), way in zip(bars, ways)]
    axes = bar_axes(f"{name}: Eddy against {min(peers) if len(peers) == 1 else 'its references'}"
                    + bracketed(ways[0], True), labels)
    powers = [math.log2(lead) for _, _, lead in bars]
    colours = [AHEAD if lead >= EVEN else BEHIND if lead <= 1 / EVEN else INK for _, _, lead in bars]
    axes.barh(range(len(bars)), powers, 0.7, color=colours)
    for place, ((row, _, _), power) in enumerate(zip(bars, powers)):
        axes.annotate(row.verdict.lower(), (max(power, 0), place), (4, 0), textcoords="offset points", va="center")
    low, high = math.floor(min(*powers, -1)), math.ceil(max(*powers, 1))
    ticks = [power for power in range(low, high + 1) if power % math.ceil((high - low) / 8) == 0]
    axes.set_xticks(ticks, [f"{2 ** abs(power)}x" for power in ticks])
    axes.set_xlim(low, high)
    axes.set_xlabel("Eddy is behind to the left of 1x, and ahead to the right")
    axes.axvline(0, color=INK, linewidth=0.8)
    return axes.figure


def throughput_bars(name: str, figures: Sequence[Figure]) -> Iterator[Plot]:
    by_unit: dict[str, dict[str, list[Figure]]] = defaultdict(lambda: defaultdict(list))
    for figure in figures:
        if figure.is_rate:
            by_unit[figure.unit][f"{figure.workload} ({figure.interface})"].append(figure)
    for unit, workloads in by_unit.items():
        for page, some in paged(list(workloads.items()), BARS_ON_A_PAGE // max(map(len, workloads.values())) or 1):
            yield f"throughput-{slug(unit)}{page}", throughput_page(f"{name}: {unit}", dict(some))


def throughput_page(title: str, workloads: dict[str, list[Figure]]) -> Canvas:
    """Workloads differ by orders of magnitude, so each is drawn to the scale of its own longest bar."""
    bars = [(figure, workload, group) for workload, group in workloads.items() for figure in group]
    axes = bar_axes(title, [f"{workload}: " * (figure is group[0]) + figure.who for figure, workload, group in bars])
    lengths = [figure.value / (max(other.value for other in group) or 1) for figure, _, group in bars]
    drawn = axes.barh(range(len(bars)), lengths, 0.7, color=[AHEAD if figure.is_eddy else INK for figure, _, _ in bars])
    axes.bar_label(drawn, [rounded(figure.value) for figure, _, _ in bars], padding=4)
    for place, (figure, _, group) in enumerate(bars):
        if place > 0 and figure is group[0]:
            axes.axhline(place - 0.5, color=INK, linewidth=0.4)
    axes.set_xticks([])
    axes.set_xlabel("each workload to its own scale")
    return axes.figure


def nines(percent: float) -> float:
    """The place of a percentile on an axis where p90, p99 and p99.9 are evenly spaced."""
    return -math.log10(1 - percent / 100)


def percentile_curves(figures: Sequence[Figure]) -> Iterator[Plot]:
    workloads: dict[tuple[str, str, str], dict[str, dict[float, float]]] = defaultdict(lambda: defaultdict(dict))
    for figure in figures:
        if (match := PERCENTILE_UNIT.fullmatch(figure.unit)) and figure.value > 0:
            workloads[figure.workload, figure.interface, match[1]][figure.who][float(match[2])] = figure.value
    for (workload, interface, unit), curves in workloads.items():
        percents = sorted({percent for curve in curves.values() for percent in curve})
        if len(percents) < CURVE_POINTS:
            continue
        axes = new_axes(f"{workload} ({interface})", 5, 2.6)
        colours = palette(figure for figure in figures if figure.who in curves)
        for (who, curve), marker in zip(curves.items(), cycle("os^Dv")):
            axes.plot([nines(percent) for percent in sorted(curve)], [curve[percent] for percent in sorted(curve)],
                      label=who, color=colours[who], marker=marker, markersize=4)
        axes.set_xticks([nines(percent) for percent in percents], [f"p{percent:g}" for percent in percents])
        values = [value for curve in curves.values() for value in curve.values()]
        spread = max(values) / min(values)
        if spread > 10:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if spread < 1000 else (1,)))
            axes.yaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axes.set_ylabel(unit)
        axes.grid()
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        yield slug(f"{workload} {interface} {unit}"), axes.figure


def draw(benchmark: Benchmark, folder: Path) -> list[Path]:
    paths: list[Path] = []
    with matplotlib.rc_context(STYLE):
        for name, canvas in [*ratio_bars(benchmark.name, compare(benchmark.figures)),
                             *throughput_bars(benchmark.name, benchmark.figures),
                             *percentile_curves(benchmark.figures)]:
            path = folder / f"{benchmark.name}-{name}.svg"
            paths.append(path.with_stem(f"{path.stem}-{len(paths)}") if path in paths else path)
            canvas.savefig(paths[-1], transparent=True, bbox_inches="tight",
                           metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return paths
