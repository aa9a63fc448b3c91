"""Rows that Python gives to Eddy. numpy and pandas columns are described in Arrow's terms, without a copy."""

import datetime
import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error

NUMBER_FORMATS = {"i1": "c", "i2": "s", "i4": "i", "i8": "l", "u1": "C", "u2": "S", "u4": "I", "u8": "L",
                  "f4": "f", "f8": "g"}
UNIT_LETTERS = {"s": "s", "ms": "m", "us": "u", "ns": "n"}


class Array(NamedTuple):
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
        return plain("tdD", values.astype("M8[D]").view(np.int64).astype(np.int32),
                     np.isnat(values) if nulls is None else nulls | np.isnat(values))
    unit = unit if unit in UNIT_LETTERS else "s"
    counts = np.ascontiguousarray(values, f"{kind}8[{unit}]").view(np.int64)
    return plain(f"ts{UNIT_LETTERS[unit]}:" if kind == "M" else f"tD{UNIT_LETTERS[unit]}", counts, nulls)


def decimals(values: list[Decimal], nulls: NDArray[Any]) -> Array:
    scale = max(0, *(-int(value.as_tuple().exponent) for value in values))
    scaled = [numerator * 10**scale // denominator for numerator, denominator in map(Decimal.as_integer_ratio, values)]
    cells = b"".join(number.to_bytes(16, sys.byteorder, signed=True) for number in scaled)
    digits = max(18, scale, *(len(str(abs(number))) for number in scaled))
    return Array("", f"d:{digits},{scale}", len(values), [bits(~nulls), cells], [])


def lists(cells: list[Any]) -> Array:
    ends = np.cumsum([0, *map(len, cells)], dtype=np.int64)
    filled = [cell for cell in cells if len(cell)]
    if filled and all(isinstance(cell, np.ndarray) for cell in filled):
        join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, filled)) else np.concatenate
        elements = join(filled)
    else:
        elements = [element for cell in filled for element in cell]
    return Array("", "+L", len(cells), [None, ends], [column(elements)])


def is_null(item: object) -> bool:
    return item is None or type(item).__name__ in ("NAType", "NaTType") or (
        isinstance(item, (float, Decimal, np.generic)) and bool(item != item))


def from_objects(items: list[Any]) -> Array:
    first = next((item for item in items if not is_null(item)), None)
    if first is None:
        return Array("", "n", len(items), [], [])
    if isinstance(first, (str, bytes)):
        return Array("", "U" if isinstance(first, str) else "Z", len(items), _native.encode_texts(items), [])
    if isinstance(first, (list, tuple, np.ndarray)):
        return lists([() if is_null(item) else item for item in items])
    nulls = np.fromiter(map(is_null, items), bool, len(items))
    filled = [first if null else item for item, null in zip(items, nulls)]
    if isinstance(first, Decimal):
        return decimals(list(map(Decimal, filled)), nulls)
    if isinstance(first, datetime.time):
        filled = [datetime.datetime.combine(datetime.date.min, item) - datetime.datetime.min for item in filled]
    if isinstance(filled[0], (datetime.date, datetime.timedelta)):
        return times(np.array(filled, "M8" if isinstance(first, datetime.date) else "m8"), nulls)
    values = np.array(filled)
    if values.dtype.kind in "OUS":
        raise TypeError(f"no column type holds values such as {first!r} beside the others")
    return from_numpy(values, nulls)


def from_numpy(values: NDArray[Any], nulls: NDArray[Any] | None) -> Array:
    if values.ndim == 2:
        elements = from_numpy(values.reshape(-1), None if nulls is None else nulls.reshape(-1))
        return Array("", f"+w:{values.shape[1]}", len(values), [None], [elements])
    if values.ndim != 1:
        raise TypeError("a column is a sequence of values, or a matrix with an array in each row")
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
        codes = from_numpy(series.cat.codes.to_numpy(), None)
        return codes._replace(children=[column(series.cat.categories)])
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype):
        return from_numpy(series.to_numpy(), None)
    if series.dtype.kind in "biuf":
        return from_numpy(series.to_numpy(series.dtype.numpy_dtype, na_value=0), series.isna().to_numpy())
    return from_objects(series.to_numpy(object, na_value=None).tolist())


def column(values: Any) -> Array:
    if hasattr(values, "isna"):
        return from_pandas(sys.modules["pandas"].Series(values, copy=False))
    if isinstance(values, np.ma.MaskedArray):
        return from_numpy(values.data, np.ma.getmaskarray(values))  # type: ignore[no-untyped-call]
    if isinstance(values, (str, bytes)):
        raise TypeError("a column is a sequence of values, not one text")
    return from_numpy(values, None) if isinstance(values, np.ndarray) else from_objects(list(values))


def named_columns(rows: Any) -> list[tuple[Any, Any]]:
    if hasattr(rows, "iloc"):
        return list((rows.reset_index() if any(rows.index.names) else rows).items())
    if isinstance(rows, Mapping):
        return list(rows.items())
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
            columns.append(column(values)._replace(name=str(name)))
        except (TypeError, ValueError, OverflowError) as fault:
            raise Error(f"column {name!r}: {fault}") from None
        if columns[-1].length != columns[0].length:
            raise Error(f"column {name!r} has {columns[-1].length} rows, but the first has {columns[0].length}")
    return Array("", "+s", columns[0].length if columns else 0, [None], columns)
