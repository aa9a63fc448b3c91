"""Calls that the planner has a quicker way for, against the general way."""

import random

import pytest

from test_state_functions import literal

EXECUTORS = pytest.mark.parametrize("executor", ["interpreted", "compiled"])
ROWS = 300
LONGEST = 2 ** 63 - 1


def table_of(seed, **choices):
    draw = random.Random(seed)
    columns = (f"{literal([values[0], *draw.choices([None, *values], k=ROWS - 1)])} as {name}"
               for name, values in choices.items())
    return f"t = table({', '.join(columns)})\n"


def assert_same(eddy, executor, setup, pairs):
    printed = []
    for formulas in zip(*pairs):
        items = ", ".join(f"{formula} as r{i}" for i, formula in enumerate(formulas))
        script = f"{setup}r = select {items} from t\nselect * from r\nfor (c in r.values()) print(typestr(c))\n"
        printed.append(eddy.run(script, env={"EDDY_EXECUTOR": executor}).stdout.splitlines())
    assert len(printed[0]) > ROWS
    assert printed[0] == printed[1]


@EXECUTORS
def test_row_functions_of_columns_are_those_of_their_cell(eddy, executor):
    reals, wholes = [0.1, -0.0, 1e16, -1e16, 3.7, 1.7e308, -1.7e308], [1, -1, 0, LONGEST, -LONGEST]
    setup = table_of(1, x=reals, y=reals, z=reals, w=reals, i=wholes, j=wholes, k=[3, -4])
    rows = ["x, y", "x, y, i", "x, y, z, w, k", "i, j, k", "short(k), char(k)", "k, NULL", "1e308, x, 1e308, NULL"]
    pairs = [(f"{name}({row})", f"{name}(fixedLengthArrayVector({row}))")
             for name in ("rowSum", "rowAvg", "rowMin", "rowMax", "rowCount") for row in rows]
    assert_same(eddy, executor, setup, pairs)


@EXECUTORS
def test_carrying_a_value_on_needs_no_feedback(eddy, executor):
    setup = table_of(2, x=[0.5, 2.5, -1.0], k=[1, 2, 3]) + "def fed_back(v): iif(isNull(v), prev(cumlastNot(v)), v)\n"
    calls = ["k > 1, x", "x > 0, k", "k - 1, date(k)", "x > 0, decimal32(k, 2)", "true, x", "k > 2, 5"]
    pairs = [(f"conditionalIterate({arguments}, {function})", f"conditionalIterate({arguments}, fed_back)")
             for function in ("cumlastNot", "ffill") for arguments in calls]
    assert_same(eddy, executor, setup, pairs)


@EXECUTORS
def test_in_among_close_integers(eddy, executor):
    sets = [[-3, 0, 5, 60, 61], [0, 1, 2, 5, 63, None], [LONGEST - n for n in range(5)],
            [n - LONGEST for n in range(5)], [-LONGEST, 0, 1, 2, LONGEST], [0, 1, 5, 64, 32767], [0, 1, 5, 64, 32768]]
    near = {min(max(n + step, -LONGEST), LONGEST) for ns in sets for n in ns if n is not None for step in (-1, 0, 1)}
    pairs = [(f"k in {literal(ns)}", " or ".join("isNull(k)" if n is None else f"k == {n}" for n in ns)) for ns in sets]
    assert_same(eddy, executor, table_of(3, k=sorted(near)), pairs)
