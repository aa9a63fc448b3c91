"""Publishing to stream tables, and subscribing to them."""

import contextlib
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import EndOfStream, Error, NoSuchTable, Timeout
from ._sources import source
from ._table import Table

Directory = str | os.PathLike[str] | None
STARTS = {"new": 0, "oldest": -1, "latest_per_key": -2}


def path_text(path: Directory) -> str | None:
    return None if path is None else os.fspath(path)


class Publisher:
    """Appends to a table. With `types`, a dict such as {"sym": "SYMBOL"}, it makes the table if there is none.

    `wait` is how many seconds to wait for the table to exist; None waits for ever.
    """

    def __init__(self, table: str, types: Mapping[str, str] | None = None, *, capacity: int = 0, heap_bytes: int = 0,
                 exclusive: bool = False, name: str | None = None, wait: float | None = 0,
                 directory: Directory = None) -> None:
        self._handle = _native.Publisher(table, dict(types or {}), capacity, heap_bytes, exclusive, name,
                                         path_text(directory), wait)

    def publish(self, rows: Any, timeout: float | None = None) -> int:
        """Appends rows as one batch, matching columns by name, and returns how many."""
        return self._handle.publish(source(rows), timeout)

    def sync(self, timeout: float | None = None) -> None:
        """Waits until the rows published so far are durable."""
        self._handle.sync(timeout)

    def end(self) -> None:
        """Ends the stream: subscribers' loops finish once they have read every row."""
        self._handle.end()

    def close(self) -> None:
        self._handle.close()

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *fault: object) -> None:
        self.close()


def publish(table: str, rows: Any, *, timeout: float | None = None, directory: Directory = None) -> int:
    """Appends rows to a table, which is made with their types if there is none."""
    try:
        publisher = Publisher(table, directory=directory)
    except NoSuchTable:
        if isinstance(rows, Iterator):
            raise NoSuchTable(f"there is no table {table!r}, and rows that can be read only once cannot make it; "
                              "give Publisher the types") from None
        types = rows.types if isinstance(rows, Table) else _native.infer_types(source(rows))
        publisher = Publisher(table, types, directory=directory)
    with publisher:
        return publisher.publish(rows, timeout)


def drop(table: str, *, directory: Directory = None) -> None:
    """Removes a table and its log."""
    _native.drop(table, path_text(directory))


class Batch(Table):
    """A subscriber's rows. `missed` counts those that a lossy one lost since its last batch."""

    def __init__(self, frame: _native.Frame, runs: bytes, missed: int) -> None:
        super().__init__(frame)
        self._runs = runs
        self.missed = missed

    @property
    def offset(self) -> int:
        """That of the first row."""
        return memoryview(self._runs).cast("q")[0]

    @property
    def offsets(self) -> NDArray[np.int64]:
        """That of each row. Under a filter they have gaps."""
        firsts, counts = np.frombuffer(self._runs, np.int64).reshape(-1, 2).T
        offsets: NDArray[np.int64] = np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(len(self))
        return offsets


class Subscriber:
    """Reads a table as batches, with `for` or `async for`.

    A loop finishes at the end of the stream, or when no row has come for `timeout` seconds.
    A durable subscriber's batch counts as handled once the next is asked for, or it is closed without an exception.
    """

    def __init__(self, table: str, start: int | Literal["new", "oldest", "latest_per_key"] = "new", *,
                 only: Iterable[object] | None = None, key: str | None = None, name: str | None = None,
                 durable: bool = False, lossy: bool = False, spin: bool = False, timeout: float | None = None,
                 max_rows: int = 16384, wait: float | None = 0, directory: Directory = None) -> None:
        if start not in STARTS and not (isinstance(start, (int, np.integer)) and 0 <= start < 2**62):
            raise Error(f"start is an offset from 0 up, or one of {', '.join(map(repr, STARTS))}")
        if max_rows < 1:
            raise Error("max_rows must be at least 1")
        keys = None if only is None else (only,) if isinstance(only, str) else tuple(map(str, only))
        self._handle = _native.Subscriber(table, STARTS[start] if isinstance(start, str) else int(start) + 1, keys, key,
                                          name, durable, lossy, spin, path_text(directory), wait)
        self._table, self._timeout, self._max_rows = table, timeout, max_rows

    def _next(self, timeout: float | None) -> Batch | None:
        delivery = self._handle.read(self._max_rows, timeout)
        return None if delivery is None else Batch(*delivery)

    def read(self, timeout: float | None = None) -> Batch:
        """The rows that are ready, once there are any. Raises Timeout or EndOfStream."""
        batch = self._next(timeout)
        if batch is None:
            raise Timeout(f"no row came from table {self._table!r} in {timeout} s")
        return batch

    def __iter__(self) -> Iterator[Batch]:
        try:
            while (batch := self._next(self._timeout)) is not None:
                yield batch
        except EndOfStream:
            return

    async def _next_when_ready(self) -> Batch | None:
        """Nothing is awaited once a batch is taken, so neither a cancellation nor the timeout can lose one."""
        import asyncio  # which would take longer than the rest of the package

        loop, ready, descriptor = asyncio.get_running_loop(), asyncio.Event(), self._handle.fileno()
        deadline = loop.time() + (math.inf if self._timeout is None else self._timeout)
        await asyncio.sleep(0)  # a busy table must not starve the other tasks
        while (batch := self._next(0)) is None and loop.time() < deadline:
            ready.clear()
            timer = loop.call_at(deadline, ready.set)
            loop.add_reader(descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(descriptor)
                timer.cancel()
        return batch

    def __aiter__(self) -> "Subscriber":
        return self

    async def __anext__(self) -> Batch:
        with contextlib.suppress(EndOfStream):
            if (batch := await self._next_when_ready()) is not None:
                return batch
        raise StopAsyncIteration

    @property
    def publishers(self) -> int:
        """How many publishers have the table open and are alive."""
        return self._handle.publishers()

    def close(self) -> None:
        self._handle.close(True)

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, fault: object, *details: object) -> None:
        self._handle.close(fault is None)


subscribe = Subscriber
