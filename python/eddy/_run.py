"""Scripts over Python's tables, in this process."""

import os
import sys
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._sources import source
from ._streams import Directory, path_text
from ._table import Table

one_at_a_time = threading.Lock()


def free_in_child() -> None:
    """The thread that may have held the lock is not in a forked child."""
    global one_at_a_time
    one_at_a_time = threading.Lock()


os.register_at_fork(after_in_child=free_in_child)


def as_python(form: str, content: Any) -> Any:
    if form == "tuple":
        return [as_python(*item) for item in content]
    if form == "dictionary":
        return dict(zip(as_python(*content[0]), as_python(*content[1])))
    if form in ("null", "table"):
        return None if content is None else Table(content)
    values = Table(content)["result"]
    if form == "vector":
        return values
    value = values[0]
    if value is np.ma.masked or value != value:
        return None
    return value.item() if values.dtype.kind in "biuf" else value


def run(script: str | os.PathLike[str], tables: Mapping[str, Any] | None = None, *, data: Directory = None) -> Any:
    """Runs a script's text, or the file at a Path, with `tables` as variables, as `eddy run` would.

    Returns the last statement's value. `data` is the folder of logs and stored history; by default an empty one.
    """
    file = "<script>" if isinstance(script, str) else os.fspath(script)
    text = script if isinstance(script, str) else Path(script).read_text("utf-8")
    sources = {name: source(rows) for name, rows in (tables or {}).items()}
    said: list[bytes] = []
    try:
        with one_at_a_time:
            return as_python(*_native.run(file, text, sources, path_text(data), said))
    finally:
        printed, report = (part.decode(errors="replace") for part in said or (b"", b""))
        sys.stdout.write(printed)
        if report:
            warnings.warn(report.rstrip(), stacklevel=2)
