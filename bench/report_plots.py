"""A benchmark's SVG plots: ratio bars, throughput bars, and a curve for each workload with four percentiles or more."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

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
BAR_INCHES = 0.2
PERCENTILE_UNIT = re.compile(r"(.+) p(\d\d?(?:\.\d+)?)")
CURVE_POINTS = 4

Plot = tuple[str, Canvas]  # with the end of its file's name


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower().replace(",", "")).strip("-")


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
    if not bars:
        return
    labels = [f"{row.title} ({row.subject.interface}, {row.subject.unit}) against {who}" for row, who, _ in bars]
    axes = bar_axes(f"{name}: Eddy against each reference", labels)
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
    yield "ratios", axes.figure


def throughput_bars(name: str, figures: Sequence[Figure]) -> Iterator[Plot]:
    by_unit: dict[str, dict[str, list[Figure]]] = defaultdict(lambda: defaultdict(list))
    for figure in figures:
        if figure.is_rate:
            by_unit[figure.unit][f"{figure.workload} ({figure.interface})"].append(figure)
    for unit, workloads in by_unit.items():
        bars = [figure for group in workloads.values() for figure in group]
        labels = [f"{title}: {figure.who}" if figure is group[0] else figure.who
                  for title, group in workloads.items() for figure in group]
        axes = bar_axes(f"{name}: throughput", labels)
        drawn = axes.barh(range(len(bars)), [figure.value for figure in bars], 0.7,
                          color=[AHEAD if figure.is_eddy else INK for figure in bars])
        axes.bar_label(drawn, [rounded(figure.value) for figure in bars], padding=4)
        for group in list(workloads.values())[1:]:
            axes.axhline(bars.index(group[0]) - 0.5, color=INK, linewidth=0.4)
        axes.set_xlabel(unit)
        yield f"throughput-{slug(unit)}", axes.figure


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
