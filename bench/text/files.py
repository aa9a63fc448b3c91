"""loadText, from a file in the page cache to a table in memory, on one core."""

from pathlib import Path
from typing import Any

import eddy
import market
import pandas as pd
from figure import duck, pl, race, use_one_core

ROWS = 400_000


def time_reading(title: str, file: str, types: dict[str, str]) -> None:
    is_csv = file.endswith(".csv")

    def in_polars(typed: bool) -> Any:
        """Polars reads times several times faster as text, and then by their format."""
        kinds = {"SYMBOL": pl.Categorical, "DOUBLE": pl.Float64, "LONG": pl.Int64}
        schema = {name: kinds.get(kind, pl.String) for name, kind in types.items()} if typed else None
        frame = (pl.read_csv if is_csv else pl.read_ndjson)(file, schema=schema)
        return frame.with_columns(pl.col("^time$").str.to_datetime("%Y-%m-%dT%H:%M:%S%.3f"))

    def in_duckdb(typed: bool) -> None:
        columns = {name: "VARCHAR" if kind == "SYMBOL" else kind for name, kind in types.items()}
        options = f", columns={columns}, auto_detect=false" + ", header=true, escape='\"'" * is_csv if typed else ""
        duck.execute(f"create or replace table rows as from read_{'csv' if is_csv else 'ndjson'}('{file}'{options})")

    def in_pandas() -> Any:
        return pd.read_csv(file, dtype={"sym": "category"}) if is_csv else pd.read_json(file, lines=True)

    race(f"loadText of {title}, types given", "script", "ns/row", {
        "Eddy": lambda: eddy.run(f"loadText('{file}', schema={market.schema_of(types)})"),
        "Polars": lambda: in_polars(True), "DuckDB": lambda: in_duckdb(True)} | ({} if pl else {"pandas": in_pandas}),
        ROWS)
    # The peers infer from the first rows, and Eddy from all.
    race(f"loadText of {title}, types inferred", "script", "ns/row", {
        "Eddy": lambda: eddy.run(f"loadText('{file}')"),
        "Polars": lambda: in_polars(False), "DuckDB": lambda: in_duckdb(False)} | ({} if pl else {"pandas": in_pandas}),
        ROWS)


def main() -> None:
    use_one_core()
    for stem, frame, types in (("trades", market.trades(ROWS), market.TRADE_TYPES),
                               ("notes", market.notes(ROWS), market.NOTE_TYPES)):
        market.write_files(frame, Path(stem))
        time_reading(f"{stem} as CSV", f"{stem}.csv", types)
        time_reading(f"{stem} as JSON Lines", f"{stem}.jsonl", types)


main()
