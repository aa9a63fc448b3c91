"""Rows that Eddy gives to Python, as numpy, pandas and Arrow see them."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

TIME_UNITS = {
    "DATE": "M8[D]", "MONTH": "M8[M]", "DATEHOUR": "M8[h]", "DATETIME": "M8[s]", "TIMESTAMP": "M8[ms]",
    "NANOTIMESTAMP": "M8[ns]", "MINUTE": "m8[m]", "SECOND": "m8[s]", "TIME": "m8[ms]", "NANOTIME": "m8[ns]",
}
MONTHS_BEFORE_1970 = 1970 * 12


def objects(items: list[Any]) -> NDArray[Any]:
    return np.fromiter(items, object, len(items))


def as_numpy(type_name: str, content: Any) -> NDArray[Any]:
    if type_name.endswith("]"):
        ends, elements = np.asarray(content[0]).tolist(), as_numpy(type_name.rpartition("[")[0], content[1])
        return objects([elements[start:end] for start, end in zip(ends, ends[1:])])
    if type_name == "SYMBOL":
        return objects([*content[1], None]).take(np.asarray(content[0]))
    if type_name.startswith("DECIMAL"):
        return objects([text and Decimal(text) for text in content])
    if isinstance(content, list):
        return objects(content)
    cells = np.asarray(content)
    if cells.dtype.kind == "f" or (type_name in TIME_UNITS and cells.itemsize == 8):
        return cells.view(TIME_UNITS.get(type_name, cells.dtype))
    nulls = cells == np.iinfo(cells.dtype).min if content.have_null() else None
    if type_name in TIME_UNITS:
        times = (cells.astype(np.int64) - (type_name == "MONTH") * MONTHS_BEFORE_1970).view(TIME_UNITS[type_name])
        if nulls is not None:
            times[nulls] = "NaT"
        return times
    values: NDArray[Any] = cells != 0 if type_name == "BOOL" else cells
    return values if nulls is None else np.ma.MaskedArray(values, nulls)  # type: ignore[no-untyped-call]


def pandas_keeps_text_in_arrow() -> bool:
    """As it does from version 3, where pyarrow is installed."""
    import pandas as pd

    return getattr(pd.api.types.pandas_dtype("str"), "storage", None) == "pyarrow"


def as_arrow_text(ends: NDArray[np.int64], text: NDArray[np.int8]) -> Any:
    """With no Python object for each cell."""
    import pandas as pd
    import pyarrow as pa

    buffers = (np.packbits(ends[1:] > ends[:-1], bitorder="little"), ends, text)
    cells = pa.Array.from_buffers(pa.large_string(), len(ends) - 1, list(map(pa.py_buffer, buffers)))
    cells.validate(full=True)
    return pd.array(cells, dtype="str")


def as_pandas(type_name: str, content: Any) -> Any:
    import pandas as pd

    if type_name == "SYMBOL":
        texts = as_pandas("STRING", content[1])
        return pd.Categorical.from_codes(np.array(content[0], np.int16 if len(texts) < 2**15 - 1 else np.int32), texts)
    if type_name == "STRING" and isinstance(content, tuple):
        return as_arrow_text(np.asarray(content[0]), np.asarray(content[1]))
    values = as_numpy(type_name, content)
    if not isinstance(values, np.ma.MaskedArray):
        return values if values.flags.writeable else values.copy()
    nullable = pd.arrays.BooleanArray if type_name == "BOOL" else pd.arrays.IntegerArray
    return nullable(values.data.copy(), values.mask)


class Table:
    """Rows that never change. Polars, DuckDB and pyarrow read it as it is."""

    def __init__(self, frame: _native.Frame) -> None:
        self._frame = frame

    @property
    def types(self) -> dict[str, str]:
        """Each column's Eddy type, by name and in order."""
        return self._frame.schema()

    def __len__(self) -> int:
        return len(self._frame)

    def __iter__(self) -> Iterator[str]:
        """The columns' names, as a DataFrame gives them."""
        return iter(self.types)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A column. Numbers are a read-only view, masked if they are integers with NULLs."""
        return as_numpy(*self._column(name))

    def _column(self, name: str, flat: bool = False, sort: bool = False) -> tuple[str, Any]:
        column = self._frame.column(name, flat, sort)
        if column is None:
            raise KeyError(f"there is no column {name!r}; the columns are {', '.join(self.types)}")
        return column

    def __repr__(self) -> str:
        columns = ", ".join(f"{name} {type_name}" for name, type_name in self.types.items())
        return f"<eddy.{type(self).__name__} of {len(self)} rows: {columns}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.export()

    def to_numpy(self) -> NDArray[Any]:
        """A structured array; a masked one if any integer is NULL."""
        columns = {name: self[name] for name in self.types}
        make: Any = np.ma.empty if any(map(np.ma.isMaskedArray, columns.values())) else np.empty
        rows: NDArray[Any] = make(len(self), [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            rows[name] = column
        return rows

    def to_pandas(self) -> Any:
        """A DataFrame of its own. Symbols are categorical, and integers with NULLs are nullable."""
        import pandas as pd

        flat = pandas_keeps_text_in_arrow()

        def series(name: str) -> Any:
            try:
                return as_pandas(*self._column(name, flat, sort=True))
            except ValueError:  # Arrow holds no text that is not UTF-8
                return pd.Series(self[name], dtype=object)

        return pd.DataFrame({name: series(name) for name in self.types}, copy=False)

    def decode(self, sources: Mapping[str, Mapping[str, str]]) -> dict[str, "Table"]:
        """Splits rows of a mixed replay stream, given each source's column types by name."""
        return {source: Table(_native.decode(self._frame, source, dict(types))) for source, types in sources.items()}
