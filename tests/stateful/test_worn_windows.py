"""Windows that subtract what leaves, and sums along cells, against exact arithmetic on series that wear them."""

import csv
import random

import pytest

import naive
from test_state_functions import literal, number

ROWS = 3400


def hard_series(kind, seed):
    draw = random.Random(seed)
    walk = [1e9]
    for _ in range(ROWS):
        walk.append(walk[-1] + draw.choice([-0.01, 0, 0, 0, 0.02]))
    make = {
        "walk": lambda i: walk[i],
        "decay": lambda i: 0.9 ** (i % 600) * draw.uniform(1, 2),
        "spikes": lambda i: draw.uniform(1, 2) * (10 ** draw.randrange(1, 30) if i % 1100 < 12 else 1),
        "plateaus": lambda i: 0.1 * (i // 1100) if i % 1100 > 30 else draw.uniform(-9, 9),
        "ramp": lambda i: 2 ** 60 + i * i + draw.randrange(9),
    }[kind]
    return [None if draw.random() < 0.03 or 2000 < i < 2140 else make(i) for i in range(ROWS)]


def check_rows(eddy, table, models, rows):
    """`models` maps each formula to a function of the row. The table has the row's number as n."""
    items = ", ".join(f"{formula} as r{i}" for i, formula in enumerate(models))
    script = f"r = select n, {items} from {table}\nselect * from r where n in {literal(rows)}\n"
    printed = eddy.run(script, env={"EDDY_EXECUTOR": "interpreted"}).stdout
    results = list(csv.DictReader(printed.splitlines()))
    assert len(results) == len(rows)
    for i, (formula, model) in enumerate(models.items()):
        for row, got in zip(rows, results):
            assert naive.agrees(number(got[f"r{i}"]), model(row)), f"{formula}, row {row}: {got[f'r{i}']}"
    assert eddy.run(script, env={"EDDY_EXECUTOR": "compiled"}).stdout == printed


def over(model, window, *columns):
    return lambda row: None if row + 1 < window else model(*(xs[row + 1 - window:row + 1] for xs in columns))


def numbered(**columns):
    return f"table(0..{ROWS - 1} as n, " + ", ".join(f"{literal(xs)} as {name}" for name, xs in columns.items()) + ")"


@pytest.mark.parametrize("kind", ["walk", "decay", "spikes", "plateaus", "ramp"])
def test_what_has_left_leaves_no_trace(eddy, kind):
    x, y = hard_series(kind, 1), hard_series("spikes" if kind == "walk" else "walk", 2)
    models = {}
    # The ends of each way of keeping a window.
    for window in (3, 128, 129, 1024, 1025):
        for name, model in {"mavg": naive.mean, "mvar": naive.variance, "mskew": naive.skew}.items():
            models[f"{name}(x, {window})"] = over(model, window, x)
        models[f"mcovar(x, y, {window})"] = over(naive.covariance, window, x, y)
        if kind != "ramp":
            for name, model in {"msum": naive.total, "mmad": naive.mean_deviation, "mmed": naive.percentile}.items():
                models[f"{name}(x, {window})"] = over(model, window, x)
        models[f"mrank(x, true, {window})"] = over(naive.rank, window, x)
    rows = sorted({*range(2, ROWS, 211), *range(1112, 1116), *range(1239, 1243), *range(2135, 2143), 3235, 3236})
    check_rows(eddy, numbered(x=x, y=y), models, rows)


def test_means_of_values_too_small_or_large_to_square(eddy):
    draw = random.Random(3)
    x = [draw.uniform(1, 2) * (1e300 if i % 1700 == 9 else 0.66 ** (i % 1700)) for i in range(ROWS)]
    models = {f"mavg(x, {window})": over(naive.mean, window, x) for window in (2, 20, 200)}
    check_rows(eddy, numbered(x=x), models, list(range(0, ROWS, 23)))


def test_means_of_values_whose_distances_overflow(eddy):
    x = [{3: -1.7e308, 5: 1.7e308}.get(i % 50, 1.0) for i in range(ROWS)]
    check_rows(eddy, numbered(x=x), {"mavg(x, 4)": over(naive.mean, 4, x)}, list(range(120)))


@pytest.mark.parametrize("executor", ["interpreted", "compiled"])
def test_the_mean_of_whole_numbers_is_their_sum_over_their_count_to_the_bit(eddy, executor):
    """Else a share of one in five would be less than 0.2."""
    differing = " + ".join(rf"sum(mavg({x}, {window}) != msum({x}, {window}) \ {window})"
                           for x in ("flag", "rare", "qty") for window in (5, 1000))
    script = ("setRandomSeed(1); n = 50000\n"
              "t = table(rand(2, n) as flag, rand(200, n) == 0 as rare, rand(2000l, n) - 1000 as qty)\n"
              f"select {differing} as differing from t\n")
    assert eddy.run(script, env={"EDDY_EXECUTOR": executor}).stdout.split() == ["differing", "0"]


def test_weights_of_any_length_and_shape(eddy):
    x, draw = hard_series("walk", 4), random.Random(5)
    shapes = [[3], list(range(1, 18)), list(range(1, 301)), list(range(600, 0, -2)), [2] * 200,
              [draw.randrange(9) for _ in range(1100)]]
    models = {f"mavg(x, {literal(weights)})": over(lambda xs, ws=weights: naive.weighted_mean(xs, ws), len(weights), x)
              for weights in shapes}
    check_rows(eddy, numbered(x=x), models, list(range(0, ROWS, 101)))


@pytest.mark.parametrize("kind", ["walk", "spikes", "plateaus"])
def test_row_functions_of_cells_of_any_length(eddy, kind):
    x, y = hard_series(kind, 6), hard_series("decay", 7)
    ends = [*(n * (n + 1) // 2 for n in range(1, 48)), 2160, ROWS]
    cells = [slice(start, end) for start, end in zip([0, *ends], ends)]
    table = (f"table(0..{len(ends) - 1} as n, arrayVector({literal(ends)}, {literal(x)}) as x, "
             f"arrayVector({literal(ends)}, {literal(y)}) as y)")
    one = {"rowSum": naive.total, "rowAvg": naive.mean, "rowVar": naive.variance}
    two = {"rowWsum": naive.weighted_sum, "rowWavg": naive.weighted_mean, "rowCovar": naive.covariance}
    models = {f"{name}(x)": lambda row, f=model: f(x[cells[row]]) for name, model in one.items()}
    models.update({f"{name}(x, y)": lambda row, f=model: f(x[cells[row]], y[cells[row]])
                   for name, model in two.items()})
    check_rows(eddy, table, models, list(range(len(ends))))


@pytest.mark.parametrize("kind", ["walk", "decay", "spikes", "plateaus"])
def test_linear_weights_forget_what_has_left(eddy, kind):
    x = [1.0, *hard_series(kind, 8)[1:]]
    shapes = {f"wma(x, {window})": list(range(1, window + 1)) for window in (2, 7, 128, 129, 1024, 1025)}
    shapes.update({f"mavg(x, {literal(ws)})": ws for ws in (list(range(200, 0, -1)), list(range(7, 407, 2)))})
    models = {formula: over(lambda xs, ws=weights: naive.weighted_mean(xs, ws), len(weights), x)
              for formula, weights in shapes.items()}
    rows = {*range(0, ROWS, 173), *range(1022, 1027), *range(1109, 1120), *range(2126, 2143), *range(2046, 2050)}
    check_rows(eddy, numbered(x=x), models, sorted(rows))


def test_the_weighted_mean_of_equal_values_is_that_value(eddy):
    script = ("x = iif((1..900) % 11 == 0, NULL, iif(1..900 <= 300, 7.3, 0.1))\n"
              "print(sum(wma(x, 20)[19:300] != 7.3) + sum(wma(x, 200)[499:900] != 0.1), wma(x, 200)[498] > 0.1)\n")
    assert eddy.run(script).stdout.split() == ["0", "true"]
