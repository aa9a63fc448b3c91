"""Rows that Python gives to Eddy. numpy and pandas columns are described in Arrow's terms, without a copy."""

import array
import contextlib
import datetime
import itertools
import sys
from collections.abc import Mapping, Set
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error

NUMBER_FORMATS = {"i1": "c", "i2": "s", "i4": "i", "i8": "l", "u1": "C", "u2": "S", "u4": "I", "u8": "L",
                  "f2": "e", "f4": "f", "f8": "g"}
UNIT_LETTERS = {"s": "s", "ms": "m", "us": "u", "ns": "n"}
EPOCH, MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
NULL_INT, NULL_LONG = -2**31, -2**63
# The objects that may share a column. A timedelta64 is an integer to numpy, so spans come before numbers.
KINDS: list[tuple[type, ...]] = [
    (str,), (bytes,), (list, tuple, np.ndarray), (datetime.date, np.datetime64), (datetime.time,),
    (datetime.timedelta, np.timedelta64), (int, float, Decimal, np.number, np.bool_)]


class Array(NamedTuple):
    """With no format, the buffers are the two capsules of an Arrow array."""

    name: str
    format: str
    length: int
    buffers: list[object]
    children: list["Array"]


def bits(flags: NDArray[Any]) -> NDArray[np.uint8]:
    return np.packbits(flags, bitorder="little")


def plain(arrow_format: str, values: NDArray[Any], nulls: NDArray[Any] | None) -> Array:
    return Array("", arrow_format, len(values), [None if nulls is None else bits(~nulls), values], [])


def times(values: NDArray[Any], nulls: NDArray[Any] | None) -> Array:
    kind, (unit, _) = values.dtype.kind, np.datetime_data(values.dtype)
    if kind == "M" and unit in ("D", "W", "M", "Y"):
        missing = np.isnat(values) if nulls is None else nulls | np.isnat(values)
        days = values.astype("M8[D]").view(np.int64)
        if (abs(days[~missing]) >= 2**31).any():
            raise ValueError("a date does not fit DATE")
        return plain("tdD", days.astype(np.int32), missing)
    unit = unit if unit in UNIT_LETTERS else "ns" if unit in ("ps", "fs", "as") else "s"
    counts = np.ascontiguousarray(values, f"{kind}8[{unit}]").view(np.int64)
    return plain(f"ts{UNIT_LETTERS[unit]}:" if kind == "M" else f"tD{UNIT_LETTERS[unit]}", counts, nulls)


def decimals(values: list[Decimal], nulls: NDArray[Any]) -> Array:
    if not all(map(Decimal.is_finite, values)):
        raise ValueError("a decimal must be finite")
    scale = max(0, *(-int(value.as_tuple().exponent) for value in values))
    digits = max(18, scale, *(value.adjusted() + 1 + scale for value in values))
    if digits > 38:
        raise ValueError("decimals may have 38 digits at most")
    scaled = [numerator * 10**scale // denominator for numerator, denominator in map(Decimal.as_integer_ratio, values)]
    cells = b"".join(number.to_bytes(16, sys.byteorder, signed=True) for number in scaled)
    return Array("", f"d:{digits},{scale}", len(values), [bits(~nulls), cells], [])


def lists(cells: list[Any]) -> Array:
    ends = array.array("q", itertools.accumulate(map(len, cells), initial=0))
    filled = list(filter(len, cells))
    kinds = set(map(type, filled))
    if filled and all(issubclass(kind, np.ndarray) for kind in kinds):
        join: Any = np.concatenate if kinds == {np.ndarray} else np.ma.concatenate
        elements = join(filled)
    else:
        elements = [element for cell in filled for element in cell]
    return Array("", "+L", len(cells), [None, ends], [column(elements)])


def texts(items: list[Any], arrow_format: str = "U") -> Array:
    return Array("", arrow_format, len(items), _native.encode_texts(items), [])


def is_null(item: object) -> bool:
    return item is None or type(item).__name__ in ("NAType", "NaTType") or (
        isinstance(item, (float, Decimal, np.generic)) and bool(item != item))


def as_time(item: Any) -> Any:
    """numpy would cut pandas' times to microseconds, and warns of a zone."""
    if hasattr(item, "asm8"):
        return item.asm8
    if isinstance(item, datetime.time):
        if item.tzinfo:
            raise ValueError(f"the time of day {item} has a zone")
        return datetime.datetime.combine(datetime.date.min, item) - datetime.datetime.min
    return item.astimezone(datetime.timezone.utc).replace(tzinfo=None) if getattr(item, "tzinfo", None) else item


def from_builtins(items: list[Any], kinds: set[type]) -> Array | None:
    """Python's own types, unmixed but for None, need no numpy, whose calls are most of what a small batch costs."""
    def packed(arrow_format: str, code: str, values: list[Any]) -> Array:
        return Array("", arrow_format, len(items), [None, array.array(code, values)], [])

    def filled(null: object) -> list[Any]:
        return [null if item is None else item for item in items] if NoneType in kinds else items

    kind = kinds - {NoneType}
    if kind == {float}:
        return packed("g", "d", filled(np.nan))
    if kind == {int}:
        with contextlib.suppress(OverflowError):
            return packed("l", "q", filled(NULL_LONG))
    if kind == {datetime.date}:
        first = EPOCH.toordinal()
        return packed("tdD", "i", [NULL_INT if item is None else item.toordinal() - first for item in items])
    if kind == {datetime.datetime} and not any(item and item.tzinfo for item in items):
        return packed("tsu:", "q", [NULL_LONG if item is None else (item - EPOCH) // MICROSECOND for item in items])
    return texts(items) if kind == {str} else None


def from_objects(items: list[Any]) -> Array:
    kinds = set(map(type, items))
    if builtin := from_builtins(items, kinds):
        return builtin
    first = next((item for item in items if not is_null(item)), None)
    if first is None:
        floats = any(issubclass(kind, (float, np.floating)) for kind in kinds)
        return from_numpy(np.full(len(items), np.nan), None) if floats else Array("", "n", len(items), [], [])
    kind = next((kind for kind in KINDS if isinstance(first, kind)), None)
    if kind is None:
        raise TypeError(f"no column type holds values such as {first!r}")
    if not all(issubclass(each, (*kind, NoneType)) for each in kinds):
        items = [None if is_null(item) else item for item in items]
        for item in items:
            if item is not None and not isinstance(item, kind):
                raise TypeError(f"no column type holds both {first!r} and {item!r}")
    if isinstance(first, (str, bytes)):
        return texts(items, "U" if isinstance(first, str) else "Z")
    if list in kind:
        return lists([() if item is None else item for item in items])
    nulls = np.fromiter(map(is_null, items), bool, len(items))
    filled = [first if null else item for item, null in zip(items, nulls)]
    if int not in kind:
        return times(np.array(list(map(as_time, filled)), "M8" if datetime.date in kind else "m8"), nulls)
    if any(isinstance(item, Decimal) for item in filled):
        return decimals([Decimal(str(item)) for item in filled], nulls)
    values = np.array(filled)
    if values.dtype.kind in "fO" and all(isinstance(item, (int, np.integer)) for item in filled):
        values = np.array(list(map(int, filled)), np.int64)  # numpy would round them to floats
    return from_numpy(values.astype(float) if values.dtype.kind == "O" else values, nulls)


def from_numpy(values: NDArray[Any], nulls: NDArray[Any] | None) -> Array:
    if values.ndim == 2:
        elements = from_numpy(values.reshape(-1), None if nulls is None else nulls.reshape(-1))
        return Array("", f"+w:{values.shape[1]}", len(values), [None], [elements])
    if values.ndim != 1:
        raise TypeError("a column is a sequence of values, or a matrix with an array in each row")
    if len(values) == 0 and values.dtype.kind in "UT":
        return texts([])
    if values.dtype.kind in "OUST":
        return from_objects((values if nulls is None else np.where(nulls, np.array(None), values)).tolist())
    if values.dtype.kind in "Mm":
        return times(values, nulls)
    if values.dtype.kind == "b":
        return plain("b", bits(values), nulls)._replace(length=len(values))
    if values.dtype.str[1:] not in NUMBER_FORMATS:
        raise TypeError(f"no column type holds {values.dtype}")
    return plain(NUMBER_FORMATS[values.dtype.str[1:]], np.ascontiguousarray(values, values.dtype.str[1:]), nulls)


def from_pandas(series: Any) -> Array:
    if series.dtype.name == "category":
        codes = from_numpy(series.array.codes, None)
        categories = series.array.categories
        return codes._replace(children=[column(categories) if len(categories) else texts([])])
    if hasattr(series.dtype, "pyarrow_dtype") or getattr(series.dtype, "storage", "").startswith("pyarrow"):
        return from_arrow(series.array.__arrow_array__())
    if hasattr(series.dtype, "fill_value"):
        series = series.sparse.to_dense()
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype):
        return from_numpy(series.to_numpy(), None)
    if series.dtype.kind in "biuf":
        return from_numpy(series.to_numpy(series.dtype.numpy_dtype, na_value=0), series.isna().to_numpy())
    items = series.to_numpy(object, na_value=None).tolist()
    return texts(items) if series.dtype.type is str else from_objects(items)


def from_arrow(values: Any) -> Array:
    whole = values.combine_chunks() if hasattr(values, "combine_chunks") else values
    return Array("", "", len(whole), list(whole.__arrow_c_array__()), [])


def column(values: Any) -> Array:
    if type(values) is list:
        return from_objects(values)
    if hasattr(values, "isna"):
        return from_pandas(values if hasattr(values, "iloc") else sys.modules["pandas"].Series(values, copy=False))
    if hasattr(values, "combine_chunks") or hasattr(values, "__arrow_c_array__"):
        return from_arrow(values)
    if isinstance(values, np.ma.MaskedArray):
        return from_numpy(values.data, np.ma.getmaskarray(values))  # type: ignore[no-untyped-call]
    if isinstance(values, (str, bytes, Mapping, Set)) or not hasattr(values, "__iter__"):
        raise TypeError(f"a column is a sequence of values, not one {type(values).__name__}")
    return from_numpy(values, None) if isinstance(values, np.ndarray) else from_objects(list(values))


def named_columns(rows: Any) -> list[tuple[Any, Any]]:
    if isinstance(rows, Mapping):
        return list(rows.items())
    if hasattr(rows, "iloc"):
        frame = rows.to_frame() if rows.ndim == 1 else rows
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        return [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return [(name, rows[name]) for name in rows.dtype.names]
    raise TypeError(f"rows are a DataFrame, a structured array, a dict of columns or an Arrow stream, "
                    f"not {type(rows).__name__}")


def source(rows: Any) -> object:
    """What the native module reads. pandas offers an Arrow stream only with pyarrow, so it is read directly."""
    if hasattr(rows, "__arrow_c_stream__") and not hasattr(rows, "iloc"):
        return rows.__arrow_c_stream__()
    columns: list[Array] = []
    for name, values in named_columns(rows):
        try:
            columns.append(Array(str(name), *column(values)[1:]))
        except (TypeError, ValueError, OverflowError) as fault:
            raise Error(f"column {name!r}: {fault}") from None
        if columns[-1].length != columns[0].length:
            raise Error(f"column {name!r} has {columns[-1].length} rows, but the first has {columns[0].length}")
    return Array("", "+s", columns[0].length if columns else 0, [None], columns)
