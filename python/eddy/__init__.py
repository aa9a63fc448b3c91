"""Eddy's stream tables and scripts, from Python."""

from ._errors import EndOfStream, Error, NoSuchTable, ScriptError, Timeout
from ._run import run
from ._streams import Batch, Publisher, Subscriber, drop, publish, subscribe
from ._table import Table

__all__ = ["Batch", "EndOfStream", "Error", "NoSuchTable", "Publisher", "ScriptError", "Subscriber", "Table", "Timeout",
           "drop", "publish", "run", "subscribe"]
