"""Every aggregate and state function against a naive recomputation, on data with NULLs, ties, spikes and offsets."""

import csv
import math
import random
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import accumulate

import pytest

import naive
from naive import Near, present

ROWS = 190


def series(kind, seed, rows=ROWS):
    draw = random.Random(seed)
    make = {
        "plain": lambda: round(draw.uniform(-50, 50), 3),
        "offset": lambda: 1e9 + draw.randrange(40) * 0.01,
        "spiky": lambda: draw.choice([1e15, -3e12]) if draw.random() < 0.02 else round(draw.uniform(1, 2), 4),
        "ratio": lambda: draw.uniform(0.5, 1.9) * draw.choice([1, 1, -1]),
        "ties": lambda: draw.randrange(-2, 5),
        "long": lambda: 2 ** 54 + draw.randrange(1000),
        "decimal": lambda: Decimal(10 ** 11 + draw.randrange(40)) / 100,
    }[kind]
    values = [None, None]
    while len(values) < rows:
        luck = draw.random()
        values += [None if luck < 0.12 else make()] * (draw.randrange(2, 9) if luck < 0.02 or luck > 0.97 else 1)
    return values[:rows]


def literal(values):
    sample = present(values)[0]
    if isinstance(sample, Decimal):
        return "decimal64([" + ", ".join(f'"{"" if x is None else x}"' for x in values) + "], 2)"
    return "[" + ", ".join("NULL" if x is None else repr(x) for x in values) + "]"


def number(text):
    return None if text == "" else {"true": 1, "false": 0}[text] if text in ("true", "false") else (
        int(text) if text.lstrip("-").isdigit() else float(text))


def check(eddy, columns, expected, query="select {} from t"):
    """`expected` maps each formula to its results. Both executors must give them, and the same bits."""
    table = ", ".join(f"{literal(values)} as {name}" for name, values in columns.items())
    items = ", ".join(f"{formula} as r{i}" for i, formula in enumerate(expected))
    script = f"t = table({table})\n{query.format(items)}\n"
    printed = eddy.run(script, env={"EDDY_EXECUTOR": "interpreted"}).stdout
    rows = list(csv.DictReader(printed.splitlines()))
    for i, (formula, results) in enumerate(expected.items()):
        results = list(results)
        assert len(results) == len(rows), formula
        for row, (got, result) in enumerate(zip(rows, results)):
            assert naive.agrees(number(got[f"r{i}"]), result), f"{formula}, row {row}: {got[f'r{i}']}, not {result}"
    assert eddy.run(script, env={"EDDY_EXECUTOR": "compiled"}).stdout == printed


def of_x(model, *options):
    return "x", lambda xs, ys: model(xs, *options)


def of_both(model, *options):
    return "x, y", lambda xs, ys: model(xs, ys, *options)


RANKED = {
    "sum": of_x(naive.total), "avg": of_x(naive.mean),
    "var": of_x(naive.variance), "varp": of_x(naive.variance, 0),
    "std": of_x(naive.deviation), "stdp": of_x(naive.deviation, 0),
    "covar": of_both(naive.covariance), "covarp": of_both(naive.covariance, 0),
    "corr": of_both(naive.correlation), "beta": of_both(naive.slope), "wsum": of_both(naive.weighted_sum),
}
SHAPES = {"skew": of_x(naive.skew), "kurtosis": of_x(naive.kurtosis)}
COMMON = {
    **RANKED, "wavg": of_both(naive.weighted_mean), "med": of_x(naive.percentile),
    "max": of_x(naive.extreme, max), "min": of_x(naive.extreme, min),
}
WINDOWED = {**COMMON, **SHAPES, "sum2": of_x(lambda xs: naive.weighted_sum(xs, xs))}
KINDS = ["plain", "offset", "spiky", "ties", "long", "decimal"]


def times(seed):
    draw = random.Random(seed)
    return list(accumulate(draw.choice([0, 0, 1, 1, 2, 3, 3, 40 if i % 4 == 0 else 1]) for i in range(ROWS)))


def last_rows(window):
    return [slice(max(0, i + 1 - window), i + 1) for i in range(ROWS)]


def last_time(clock, window):
    return [slice(next(j for j in range(i + 1) if clock[j] > now - window), i + 1) for i, now in enumerate(clock)]


def warmed(results, window):
    return [None if i + 1 < window else result for i, result in enumerate(results)]


@pytest.mark.parametrize("kind", KINDS)
def test_statistics_equal_their_definition_in_every_frame(eddy, kind):
    x, y, clock = series(kind, 1), series("offset" if kind == "ties" else kind, 2), times(3)
    expected = {}
    for name, (arguments, model) in WINDOWED.items():
        def over(frames):
            return [model(x[frame], y[frame]) for frame in frames]
        for window in (2, 7):
            expected[f"m{name}({arguments}, {window})"] = warmed(over(last_rows(window)), window)
        expected[f"m{name}({arguments}, 150)"] = [None] * 149 + over(last_rows(150)[149:])
        expected[f"tm{name}(clock, {arguments}, 12)"] = over(last_time(clock, 12))
        if name in COMMON:
            expected[f"cum{name}({arguments})"] = over(last_rows(ROWS))
    check(eddy, {"x": x, "y": y, "clock": clock}, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_aggregates_equal_their_definition(eddy, kind):
    x, y = series(kind, 4), series(kind, 5)
    bounds = [0, 2, 3, 5, 8, 12, 20, 50, ROWS]
    groups = [slice(start, end) for start, end in zip(bounds, bounds[1:])]

    def at(xs, ys, pick):
        place = naive.position(xs, pick)
        return None if place is None else ys[place]

    def place_or_missing(place):
        return -1 if place is None else place

    models = {f"{name}({arguments})": model for name, (arguments, model) in WINDOWED.items()}
    models.update({
        "count(x)": lambda xs, ys: len(present(xs)), "size(x)": lambda xs, ys: len(xs),
        "first(x)": lambda xs, ys: xs[0], "last(x)": lambda xs, ys: xs[-1],
        "firstNot(x)": lambda xs, ys: next(iter(present(xs)), None),
        "lastNot(x, 1)": lambda xs, ys: next((v for v in reversed(present(xs)) if v != 1), None),
        "ifirstNot(x)": lambda xs, ys: next((i for i, v in enumerate(xs) if v is not None), -1),
        "imax(x)": lambda xs, ys: place_or_missing(naive.position(xs, max)),
        "imin(x)": lambda xs, ys: place_or_missing(naive.position(xs, min)),
        "atImax(x, y)": partial(at, pick=max), "atImin(x, y)": partial(at, pick=min),
        "nunique(x)": lambda xs, ys: len(set(xs)), "nunique(x, true)": lambda xs, ys: len(set(present(xs))),
        "all(x)": lambda xs, ys: int(all(present(xs))), "any(x)": lambda xs, ys: int(any(present(xs))),
        "skew(x, false)": lambda xs, ys: naive.skew(xs, False),
        "kurtosis(x, false)": lambda xs, ys: naive.kurtosis(xs, False),
    })
    for method in ("linear", "lower", "higher", "midpoint", "nearest"):
        models[f"percentile(x, 35, '{method}')"] = lambda xs, ys, method=method: naive.percentile(xs, 35, method)
    expected = {formula: [model(x[group], y[group]) for group in groups] for formula, model in models.items()}
    keys = [g for g, group in enumerate(groups) for _ in x[group]]
    check(eddy, {"g": keys, "x": x, "y": y}, expected, "select {} from t group by g")


@pytest.mark.parametrize("kind", ["offset", "spiky", "ties", "decimal"])
def test_order_statistics_equal_their_definition(eddy, kind):
    x, clock = series(kind, 6), times(7)
    models = {
        "mpercentile(x, 30, {})": lambda xs: naive.percentile(xs, 30),
        "mpercentile(x, 75, {}, 'nearest')": lambda xs: naive.percentile(xs, 75, "nearest"),
        "mrank(x, true, {})": naive.rank,
        "mrank(x, false, {}, false, 'max')": partial(naive.rank, ascending=False, ignore_null=False, ties="max"),
        "mrank(x, true, {}, false, 'average', true)": partial(naive.rank, ignore_null=False, ties="average",
                                                              percent=True),
        "mmad(x, {})": naive.mean_deviation, "mmad(x, {}, true)": naive.median_deviation,
        "mimax(x, {})": partial(naive.position, pick=max), "mimin(x, {})": partial(naive.position, pick=min),
        "mimaxLast(x, {})": partial(naive.position, pick=max, last=True),
        "miminLast(x, {})": partial(naive.position, pick=min, last=True),
        "mmaxPositiveStreak(x, {})": lambda xs: max(naive.streaks(xs)),
        "mfirst(x, {})": lambda xs: xs[0], "mlast(x, {})": lambda xs: xs[-1],
    }
    expected = {}
    for formula, model in models.items():
        for window in (2, 9, 170):
            expected[formula.format(window)] = [None] * (window - 1) + [
                model(x[frame]) for frame in last_rows(window)[window - 1:]]
    recent = [x[frame] for frame in last_time(clock, 15)]
    expected.update({
        "tmrank(clock, x, false, 15)": [naive.rank(xs, False) for xs in recent],
        "tmpercentile(clock, x, 10, 15)": [naive.percentile(xs, 10) for xs in recent],
        "tmfirst(clock, x, 15)": [xs[0] for xs in recent], "tmlast(clock, x, 15)": x,
        "tmcount(clock, x, 15)": [len(present(xs)) for xs in recent],
        "cumpercentile(x, 90)": [naive.percentile(x[frame], 90) for frame in last_rows(ROWS)],
        "cumnunique(x)": [len(set(x[frame])) for frame in last_rows(ROWS)],
    })
    check(eddy, {"x": x, "clock": clock}, expected)


def test_min_periods_counts_values_or_pairs(eddy):
    x, y, factors = series("plain", 8), series("plain", 9), series("ratio", 10)
    expected = {}
    for window, least in ((5, 1), (5, 5), (140, 100)):
        frames = last_rows(window)
        for name in ("sum", "std", "max", "med", "corr", "wavg"):
            arguments, model = WINDOWED[name]
            partner = y if "y" in arguments else x
            expected[f"m{name}({arguments}, {window}, {least})"] = [
                model(x[frame], y[frame]) if len(naive.pairs(x[frame], partner[frame])[0]) >= least else None
                for frame in frames]
        counts = [len(present(x[frame])) for frame in frames]
        expected[f"mcount(x, {window})"] = counts
        expected[f"mcount(x, {window}, {least})"] = [count if count >= least else None for count in counts]
        expected[f"mfirst(x, {window}, {least})"] = warmed([x[frame][0] for frame in frames], least)
        expected[f"mprod(f, {window})"] = warmed([naive.product(factors[frame]) for frame in frames], window)
        expected[f"mslr(x, y, {window})[0]"] = warmed([naive.intercept(x[f], y[f]) for f in frames], window)
        expected[f"mslr(x, y, {window})[1]"] = warmed([naive.slope(x[f], y[f]) for f in frames], window)
    expected["cumprod(f)"] = [naive.product(factors[frame]) for frame in last_rows(ROWS)]
    expected["mavg(x, [1, 2, 5])"] = warmed([naive.weighted_mean(x[f], [1, 2, 5]) for f in last_rows(3)], 3)
    check(eddy, {"x": x, "y": y, "f": factors}, expected)


@pytest.mark.parametrize("ascending, ties", [(True, "oldest"), (False, "latest"), (True, "all")])
def test_top_n_equals_a_sort_of_the_window(eddy, ascending, ties):
    x, y, scores, clock = series("offset", 11), series("spiky", 12), series("ties", 13), times(14)
    options = f"ascending={str(ascending).lower()}, tiesMethod='{ties}'"
    expected = {}
    for form, frames in {"m{}TopN({}, s, 12, 4, {})": last_rows(12), "m{}TopN({}, s, 130, 4, {})": last_rows(130),
                         "cum{}TopN({}, s, 4, {})": last_rows(ROWS),
                         "tm{}TopN(clock, {}, s, 20, 4, {})": last_time(clock, 20)}.items():
        kept = [[frame.start + i for i in naive.top_rows(scores[frame], 4, ascending, ties)] for frame in frames]
        for name, (arguments, model) in {**RANKED, **SHAPES}.items():
            expected[form.format(name, arguments, options)] = [
                model([x[i] for i in rows], [y[i] for i in rows]) for rows in kept]
    check(eddy, {"x": x, "y": y, "s": scores, "clock": clock}, expected)


def back(xs, steps):
    return [None] * steps + xs[:len(xs) - steps]


def strictly(operation, *columns):
    return [None if None in row else operation(*row) for row in zip(*columns)]


def filled(xs, limit):
    return [next((v for v in reversed(xs[max(0, i - limit):i + 1]) if v is not None), None) for i in range(len(xs))]


def run_length(xs, is_beaten):
    keys = list(map(naive.lowest_if_null, xs))
    return [next((n for n in range(i) if not is_beaten(keys[i - n - 1], keys[i])), i) for i in range(len(xs))]


@pytest.mark.parametrize("kind", ["plain", "ties"])
def test_neighbours_equal_their_definition(eddy, kind):
    x, y, clock = series(kind, 15), series(kind, 16), times(17)
    rows = range(ROWS)
    starts = [next((j for j in range(i, 0, -1) if x[j] is None or x[j] != x[j - 1]), 0) for i in rows]
    peaks = [naive.extreme(x[:i + 1], max) for i in rows]
    falls = strictly(lambda peak, v: float(peak - v), peaks, x)
    check(eddy, {"x": x, "y": y, "clock": clock}, {
        "prev(x)": back(x, 1), "move(x, 0)": x, "move(x, 5)": back(x, 5), "move(x, 150)": back(x, 150),
        "deltas(x, 3)": strictly(lambda a, b: a - b, x, back(x, 3)),
        "ratios(x)": strictly(lambda a, b: a / b if b else None, x, back(x, 1)),
        "percentChange(x, 2)": strictly(lambda a, b: a / b - 1 if b else None, x, back(x, 2)),
        "ffill(x)": filled(x, ROWS), "ffill(x, 2)": filled(x, 2), "cumlastNot(x)": filled(x, ROWS),
        "cumfirstNot(x)": [next(iter(present(x[:i + 1])), None) for i in rows],
        "prevState(x)": [filled(x, ROWS)[start - 1] if start else None for start in starts],
        "topRange(x)": run_length(x, lambda old, new: old < new),
        "lowRange(x)": run_length(x, lambda old, new: old > new),
        "sumbars(x, 7)": [next((n for n in range(1, i + 2) if math.fsum(present(x[i + 1 - n:i + 1])) >= 7), 0)
                          for i in rows],
        "trueRange(x, y, x)": strictly(lambda h, low, p: max(h - low, abs(h - p), abs(low - p)), x, y, back(x, 1)),
        "cumPositiveStreak(x)": naive.streaks(x),
        "cummdd(x, false)": [naive.extreme(falls[:i + 1], max) for i in rows],
        "tmove(clock, x, 6)": [next((x[j] for j in range(i, -1, -1) if clock[j] <= clock[i] - 6), None) for i in rows],
    })


def test_averages_equal_their_definition(eddy):
    x = [None if v is None else v + 100 for v in series("plain", 18)]
    expected = {}
    for n in (2, 5, 140):
        e = [x]
        for _ in range(6):
            e.append(naive.ema(e[-1], n))

        def sma(xs, window):
            return [near and float(near.value) for near in naive.from_first_value(xs, window, naive.mean)]

        steps = list(range(n))
        expected.update({
            f"ema(x, {n})": e[1], f"ema(x, {n}, true)": naive.early_ema(x, n),
            f"wilder(x, {n})": naive.gema(x, n, 1 / n), f"gema(x, {n}, 0.3)": naive.gema(x, n, 0.3),
            f"sma(x, {n})": sma(x, n), f"trima(x, {n})": sma(sma(x, math.ceil((n + 1) / 2)), (n + 1) // 2),
            f"wma(x, {n})": naive.from_first_value(x, n, lambda xs: naive.weighted_mean(xs, range(1, n + 1))),
            f"dema(x, {n})": strictly(lambda a, b: 2 * a - b, e[1], e[2]),
            f"ma(x, {n}, 4)": strictly(lambda a, b, c: 3 * a - 3 * b + c, e[1], e[2], e[3]),
            f"t3(x, {n}, 0.5)": strictly(lambda c, d, f, g: 3.375 * c - 3.375 * d + 1.125 * f - 0.125 * g, *e[3:]),
            f"kama(x, {n})": naive.kama(x, n),
            f"linearTimeTrend(x, {n})[0]": naive.from_first_value(x, n, lambda xs: naive.intercept(xs, steps)),
            f"linearTimeTrend(x, {n})[1]": naive.from_first_value(x, n, lambda xs: naive.slope(xs, steps)),
        })
    check(eddy, {"x": x}, expected)


@pytest.mark.parametrize("kind", ["offset", "spiky"])
def test_exponential_weights_equal_their_definition(eddy, kind):
    x, y = series(kind, 19, 30), series(kind, 20, 30)
    expected = {}
    for options, settings in {"span=3": {}, "com=1, adjust=false": {"adjust": False},
                              "halfLife=1, minPeriods=4, ignoreNA=true": {"ignore_null": True, "least": 4}}.items():
        alone, paired = (list(naive.ewm(x, other, Fraction(1, 2), **settings)) for other in (x, y))
        expected.update({
            f"ewmMean(x, {options})": [m and m["mean"] for m in alone],
            f"ewmVar(x, {options})": [m and m["unbias"] and m["xx"] * m["unbias"] for m in alone],
            f"ewmStd(x, {options}, bias=true)": [m and math.sqrt(m["xx"]) for m in alone],
            f"ewmCov(x, {options}, other=y, bias=true)": [
                m and Near(m["xy"], math.sqrt(m["xx"] * m["yy"])) for m in paired],
            f"ewmCorr(x, {options}, other=y)": [
                m and naive.divided(Near(m["xy"], math.sqrt(m["xx"] * m["yy"])), math.sqrt(m["xx"] * m["yy"]))
                for m in paired],
        })
    check(eddy, {"x": x, "y": y}, expected)
