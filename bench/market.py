"""Made-up rows for the benchmarks in Python: a few symbols trade far more than the rest, in bursts, with some NULLs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SYMBOLS = 4000
TRADE_TYPES = {"time": "TIMESTAMP", "sym": "SYMBOL", "price": "DOUBLE", "qty": "LONG", "amount": "DOUBLE"}
NOTE_TYPES = {"id": "LONG", "sym": "SYMBOL", "note": "STRING"}


def trades(rows: int, seed: int = 1) -> Any:
    random = np.random.default_rng(seed)
    keys = (SYMBOLS * random.random(rows) ** 3).astype(np.int16)
    pauses = np.where(random.random(rows) < 0.1, random.integers(1, 20, rows), 0)
    price = (1000 + 7 * keys.astype(np.int64) + random.integers(0, 500, rows)) / 100
    price[random.random(rows) < 0.01] = np.nan
    qty = 1 + random.geometric(0.002, rows)
    return pd.DataFrame({
        "time": np.datetime64("2024-03-01T09:30:00.000") + pauses.cumsum().astype("m8[ms]"),
        "sym": pd.Categorical.from_codes(keys, [f"S{key:04}" for key in range(SYMBOLS)]),
        "price": price, "qty": qty, "amount": price * qty})


def notes(rows: int) -> Any:
    """Free text, with commas, quotes and letters outside ASCII."""
    random = np.random.default_rng(2)
    words = np.array(["bought", "sold", "at the close,", '"firm"', "Zürich", "block", "order", "of", "shares"], object)
    text = words[random.integers(0, len(words), (rows, 6))]
    return pd.DataFrame({"id": np.arange(rows), "sym": trades(rows)["sym"],
                         "note": [f"{' '.join(line)} {number}" for number, line in enumerate(text)]})


def write_files(frame: Any, stem: Path) -> None:
    """As STEM.csv and STEM.jsonl. pandas spells them, so that Eddy does not read only what it wrote."""
    if "time" in frame:
        frame = frame.assign(time=np.datetime_as_string(frame["time"].to_numpy("M8[ms]")))
    frame.to_csv(stem.with_suffix(".csv"), index=False)
    frame.to_json(stem.with_suffix(".jsonl"), orient="records", lines=True, double_precision=15, force_ascii=False)


def schema_of(types: dict[str, str]) -> str:
    """As loadText takes it."""
    return f"table({list(types)} as name, {list(types.values())} as type)"


def empty_table(types: dict[str, str]) -> str:
    """The arguments of table() and streamTable()."""
    return f"1:0, {list(types)}, [{', '.join(types.values())}]"
