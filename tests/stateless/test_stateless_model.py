"""Operators and queries against naive models in Python, compiled and interpreted."""

import csv
import io
import itertools
import math
import operator
import random
import re
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal, localcontext

import pytest

pytestmark = pytest.mark.parametrize("executor", ["compiled", "interpreted"])


def column(kind, values):
    """Through text, which every type can be read from."""
    cells = ", ".join('""' if value is None else f'"{value}"' for value in values)
    return f'cast([{cells}], "{kind}")'


def table(columns):
    return "t = table(" + ", ".join(f"{column(*spec)} as {name}" for name, spec in columns.items()) + ")\n"


def rows_of(eddy, script, executor):
    def read(cell):
        if cell in ("", "true", "false"):
            return {"": None, "true": True, "false": False}[cell]
        return cell if cell[0].isalpha() else Decimal(cell)
    output = eddy.run(script, env={"EDDY_EXECUTOR": executor}).stdout
    return [[read(cell) for cell in row] for row in list(csv.reader(io.StringIO(output)))[1:]]


def strict(function):
    def model(a, b):
        try:
            return None if a is None or b is None else function(a, b)
        except (ArithmeticError, ValueError):
            return None
    return model


def lowest_null(value):
    return (value is not None, value or 0)


def comparisons():
    functions = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">": operator.gt,
                 ">=": operator.ge}
    models = {f"(a {sign} b)": lambda a, b, f=f: f(lowest_null(a), lowest_null(b)) for sign, f in functions.items()}
    return {**models, "max(a, b)": lambda a, b: max(a, b, key=lowest_null),
            "(a && b)": strict(lambda a, b: bool(a and b)),
            "(a || b)": lambda a, b: None if a is None and b is None else bool(a or b),
            "nullFill(a, b)": lambda a, b: b if a is None else a}


def check_pairs(eddy, executor, kind, values, models, read=lambda value: value):
    pairs = list(itertools.product([None, *values], repeat=2))
    script = table({"a": (kind, [a for a, _ in pairs]), "b": (kind, [b for _, b in pairs])})
    script += "select " + ", ".join(f"{text} as c{i}" for i, text in enumerate(models)) + " from t"
    rows = rows_of(eddy, script, executor)
    assert len(rows) == len(pairs)
    for pair, row in zip(pairs, rows):
        for (text, model), got in zip(models.items(), row):
            assert (None if got is None else read(got)) == model(*pair), (text, pair)


@pytest.mark.parametrize("kind, bits", [("INT", 32), ("LONG", 64)])
def test_integers_wrap_and_divide_downwards(eddy, executor, kind, bits):
    half = 2 ** (bits - 1)

    def wrapped(function):
        def model(a, b):
            shifted = (function(a, b) + half) % (2 * half)
            return shifted - half if shifted else None
        return strict(model)
    functions = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod,
                 "&": operator.and_, "|": operator.or_, "^": operator.xor}
    models = {f"(a {sign} b)": wrapped(function) for sign, function in functions.items()}
    models["abs(a)"] = lambda a, b: a and abs(a)
    check_pairs(eddy, executor, kind, [0, 1, -1, 2, -7, 5, 65536, half - 1, 1 - half, half // 2],
                {**models, **comparisons()})


def test_floats_are_null_where_they_would_not_be_finite(eddy, executor):
    def finite(function):
        return strict(lambda a, b: function(a, b) if math.isfinite(function(a, b)) else None)

    def whole(function):
        return lambda a, b: None if a is None or abs(a) > 2 ** 63 else function(a)
    functions = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
    models = {f"(a {sign} b)": finite(function) for sign, function in functions.items()}
    models.update({"pow(a, b)": finite(math.pow), "log(a + b)": finite(lambda a, b: math.log(a + b)),
                   "floor(a)": whole(math.floor), "ceil(a)": whole(math.ceil),
                   "round(a)": whole(lambda a: math.copysign(math.floor(abs(a) + 0.5), a))})
    check_pairs(eddy, executor, "DOUBLE", [0.0, 0.1, -0.5, 2.5, -3.0, 7.25, 1e308, -1e-300],
                {**models, **comparisons()}, float)


def test_decimals_are_exact(eddy, executor):
    def remainder(a, b):
        return a % b + (b if a % b and (a < 0) != (b < 0) else 0)
    models = {"a + b": strict(operator.add), "a - b": strict(operator.sub), "a * b": strict(operator.mul),
              "a / b": strict(lambda a, b: (a / b).quantize(Decimal("0.001"), ROUND_DOWN)), "a % b": strict(remainder)}
    values = ["0", "0.001", "-0.5", "3", "-7.125", "999999999999999.999"]
    with localcontext() as context:
        context.prec = 80
        check_pairs(eddy, executor, "DECIMAL64(3)", list(map(Decimal, values)), {**models, **comparisons()})


def test_decimals_are_exact_on_both_sides_of_64_bits(eddy, executor):
    finer = "decimal128(b, 9)"
    models = {f"a + {finer}": strict(operator.add), f"{finer} - a": strict(lambda a, b: b - a),
              f"(a < {finer})": lambda a, b: lowest_null(a) < lowest_null(b), "a * decimal128(b / 2, 0)": strict(
                  lambda a, b: a * (b / 2).quantize(Decimal("0.1"), ROUND_DOWN).quantize(1, ROUND_HALF_UP)),
              "decimal64(a, 3)": lambda a, b: a if a is not None and abs(a) < 10 ** 15 else None}
    values = [sign * (2 ** 63 + more) for sign in (1, -1) for more in (-1, 0, 1)] + [10 ** 16, 10 ** 16 - 1, -7]
    with localcontext() as context:
        context.prec = 80
        check_pairs(eddy, executor, "DECIMAL128(1)", [Decimal(value) / 10 for value in values], models)


def test_patterns_and_sets_match_their_models(eddy, executor):
    draw = random.Random(8)
    texts = ["".join(draw.choices("abé", k=draw.randrange(1, 7))) for _ in range(400)]
    patterns = ["".join(draw.choices("abé%%?", k=draw.randrange(1, 6))) for _ in texts]
    members = texts[:40]
    script = table({"s": ("SYMBOL", texts), "p": ("STRING", patterns)})
    script += f"members = {column('STRING', members)}\nselect s like p as a, s in members as b from t"
    assert rows_of(eddy, script, executor) == [
        [bool(re.fullmatch(pattern.replace("?", ".").replace("%", ".*"), text)), text in members]
        for text, pattern in zip(texts, patterns)]


def random_table(kinds, count):
    draw = random.Random(count)
    keys = {"SYMBOL": ["z", "a", "mm", "b"], "STRING": ["k", "kk", "j"], "INT": [70000, -3, 0, 5],
            "LONG": [2 ** 40, -1, 7], "DOUBLE": [Decimal("0.5"), -2, 3], "DECIMAL64(1)": [Decimal("1.5"), -4]}
    rows = [([draw.choice([None, *keys[kind]]) for kind in kinds], draw.choice([None, *range(-9, 10)]), n)
            for n in range(count)]
    columns = {f"k{i}": (kind, [row[0][i] for row in rows]) for i, kind in enumerate(kinds)}
    script = table({**columns, "x": ("INT", [row[1] for row in rows])}) + f"update t set n = 0..{count - 1}\n"
    groups = {}
    for key, x, n in rows:
        if x != 3:
            groups.setdefault(tuple(key), []).append((x, n))
    return script, ", ".join(columns), sorted(groups.items(), key=lambda group: list(map(lowest_null, group[0])))


def total(values):
    present = [value for value in values if value is not None]
    return sum(present) if present else None


KEYS = [(["SYMBOL"], 6000), (["INT"], 6000), (["STRING", "DOUBLE", "SYMBOL"], 500), (["DECIMAL64(1)", "LONG"], 50)]


@pytest.mark.parametrize("kinds, count", KEYS)
def test_group_by_aggregates_each_key(eddy, executor, kinds, count):
    script, keys, groups = random_table(kinds, count)
    script += f"select sum(x), first(n), sum(next(n)) from t where x != 3 group by {keys} having count(*) > 1"
    assert rows_of(eddy, script, executor) == [
        [*key, total(x for x, _ in rows), rows[0][1], total(n for _, n in rows[1:])]
        for key, rows in groups if len(rows) > 1]


@pytest.mark.parametrize("kinds, count", KEYS)
def test_context_by_runs_down_each_sorted_group(eddy, executor, kinds, count):
    script, keys, groups = random_table(kinds, count)
    script += f"select {keys}, n, cumsum(n), string(prev(n)), sum(x) from t where x != 3 context by {keys} csort x desc"
    expected = []
    for key, rows in groups:
        numbers = [n for _, n in sorted(rows, key=lambda row: lowest_null(row[0]), reverse=True)]
        whole = total(x for x, _ in rows)
        expected += [[*key, *cells, whole] for cells in zip(numbers, itertools.accumulate(numbers), [None, *numbers])]
    assert rows_of(eddy, script, executor) == expected
