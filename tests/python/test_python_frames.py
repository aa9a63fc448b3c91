"""Frames as researchers have them keep their values, or are refused with the cause."""

import datetime
from decimal import Decimal

import eddy
import numpy as np
import pandas as pd
import pytest

DAY = datetime.date(2020, 1, 1)


def stored(values, type_name):
    eddy.Publisher("t", {"x": type_name}, capacity=1024).publish({"x": values})
    return eddy.subscribe("t", 0).read(0)["x"].tolist()


@pytest.mark.parametrize("values, type_name, expected", [
    (pd.Series(["a", pd.NA, pd.NaT, np.float32("nan")], dtype=object), "STRING", ["a", None, None, None]),
    (pd.Series([None], dtype="string"), "STRING", [None]),
    (pd.Series([], dtype="string"), "STRING", []),
    (pd.Categorical([None]), "SYMBOL", [None]),
    ([pd.Timestamp(1001), None], "NANOTIMESTAMP", [1001, None]),
    ([pd.Timedelta(1001)], "NANOTIME", [1001]),
    ([datetime.datetime(1970, 1, 1, 9, tzinfo=datetime.timezone(datetime.timedelta(hours=9)))], "NANOTIMESTAMP", [0]),
    (np.array([1500], "M8[ps]"), "NANOTIMESTAMP", [1]),
    ([2, Decimal("1.5"), 0.1], "DECIMAL64(1)", [2, Decimal("1.5"), Decimal("0.1")]),
    ([np.uint64(2**62 + 1), -1], "LONG", [2**62 + 1, -1]),
    (pd.Series([1, 0], dtype="Sparse[int]"), "LONG", [1, 0]),
    ([None, None], "STRING", [None, None]),
    ([datetime.datetime(1969, 12, 31, 23, 59, 59, 999999)], "NANOTIMESTAMP", [-1000]),
    (pd.Categorical.from_codes([299, -1, 0, 299], list(map(str, range(300)))), "SYMBOL", ["299", None, "0", "299"]),
])
@pytest.mark.filterwarnings("error")
def test_a_column_keeps_its_values(values, type_name, expected):
    table = eddy.run("t", {"t": {"x": values}})
    assert table.types == {"x": type_name} and table["x"].tolist() == expected


def test_missing_floats_and_empty_lists_are_of_doubles():
    rows = {"a": [None, np.nan], "b": [[], [None]]}
    assert eddy.run("t", {"t": rows}).types == {"a": "DOUBLE", "b": "DOUBLE[]"}


def test_a_column_of_only_none_cannot_make_a_table_but_fits_any():
    with pytest.raises(eddy.Error, match="column 'x' has no value that shows its type"):
        eddy.publish("t", {"n": [1], "x": [None]})
    assert stored([None], "DATE") == [None]


@pytest.mark.parametrize("count", [0, 3, 2**15 + 5])
def test_categories_are_sorted_and_keep_their_rows(count):
    texts = [None, *map(str, np.random.default_rng(1).permutation(count))]
    symbols = eddy.run("t", {"t": {"x": pd.Categorical(texts)}}).to_pandas()["x"]
    assert list(symbols.cat.categories) == sorted(texts[1:])
    assert pd.isna(symbols[0]) and symbols[1:].tolist() == texts[1:]


@pytest.mark.parametrize("seed", range(3))
def test_categories_of_any_letters_are_in_pythons_order(seed):
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list("aZ0 é中\uffee😀"), random.integers(1, 12))) for _ in range(300)]
    texts = [None if place == len(words) else words[place] for place in random.integers(0, len(words) + 1, 2000)]
    symbols = eddy.run("t", {"t": {"x": pd.Categorical(texts, list(dict.fromkeys(words)))}}).to_pandas()["x"]
    assert list(symbols.cat.categories) == sorted(set(texts) - {None})
    assert [None if pd.isna(text) else text for text in symbols] == texts
    symbols.array[0] = symbols.cat.categories[0]  # the codes are its own


def test_every_float16_is_the_same_float():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    floats = np.where(np.isfinite(halves), halves, np.nan).astype(np.float32)
    assert np.array_equal(eddy.run("t", {"t": {"x": halves}})["x"], floats, equal_nan=True)


@pytest.mark.parametrize("values, type_name, expected", [
    (np.array([-128], np.int8), "INT", [-128]),
    ([None, 7], "CHAR", [None, 7]),
    ([None, 7], "DOUBLE", [pytest.approx(np.nan, nan_ok=True), 7]),
    ([None, 7.0], "INT", [None, 7]),
    ([None, datetime.date(1969, 12, 31)], "DATE", [None, datetime.date(1969, 12, 31)]),
    ([None, datetime.datetime(2020, 1, 1, 12)], "DATE", [None, DAY]),
    (np.array([np.nan]), "SYMBOL", [None]),
    (np.array([2.0, np.nan, np.inf]), "INT", [2, None, None]),
])
def test_a_column_of_another_type_takes_the_values_that_it_can_hold(values, type_name, expected):
    assert stored(values, type_name) == expected


@pytest.mark.parametrize("values, type_name, cause", [
    ([1, 1.5], "INT", "row 1 does not fit INT"),
    ([2**63, -1], "LONG", "too large"),
    ([DAY, 5], "DATE", "holds both"),
    ([DAY, "2021"], "DATE", "holds both"),
    (["a", b"\xff"], "STRING", "holds both"),
    ([[1], {3: 4}], "LONG[]", "holds both"),
    ({5: 6}, "LONG", "not one dict"),
    (np.array([2**32 + 1], "M8[D]"), "DATE", "does not fit DATE"),
    ([Decimal("inf")], "DOUBLE", "finite"),
    ([Decimal("1e40")], "DOUBLE", "38 digits"),
])
def test_a_value_is_never_changed_to_fit(values, type_name, cause):
    with pytest.raises(eddy.Error, match=f"column 'x'.*{cause}"):
        stored(values, type_name)


def test_only_the_named_levels_of_an_index_are_columns():
    frame = pd.DataFrame({"k": ["A"], "n": [1]})
    for rows in (frame.set_index("k", append=True), frame.set_index("k", drop=False), frame.set_index("k")["n"]):
        assert eddy.run("t", {"t": rows}).types == {"k": "STRING", "n": "LONG"}


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(eddy.Error, match="two columns named 'x'"):
        eddy.Publisher("t", {"x": "INT"}).publish(pd.DataFrame([[1, 2]], columns=["x", "X"]))


def test_a_table_lists_its_columns():
    table = eddy.run("table(1 2 as a, 3 4 as b)")
    assert list(table) == ["a", "b"] and "a" in table and "c" not in table


def test_a_type_that_is_no_name_and_a_start_that_is_no_offset_are_refused():
    with pytest.raises(TypeError, match="types are text"):
        eddy.Publisher("t", {"x": int})
    with pytest.raises(eddy.Error, match="start is an offset"):
        eddy.subscribe("t", 1.5)
