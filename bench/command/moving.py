"""Files in and out through the commands, on one core: time, and peak memory at two sizes.

A small file is set against a DuckDB process. For a large one the peers are already running, and Eddy's start counts.
"""

import contextlib
import itertools
from pathlib import Path

import eddy
import market
from figure import compare, duck, race, use_one_core
from processes import call, command, duckdb_words, peak_megabytes

SMALL, LARGE = 1000, 400_000
FORMATS = {"csv": "CSV", "jsonl": "JSON Lines"}
serials = itertools.count()


def new_table(capacity: int = 0) -> None:
    with contextlib.suppress(eddy.NoSuchTable):
        eddy.drop("trades")
    eddy.Publisher("trades", market.TRADE_TYPES, capacity=capacity).close()


def import_words(file: str) -> list[str]:
    return ["eddy", "import", f"dfs://bench/t{next(serials)}", file]


def bars_words(file: str) -> list[str]:
    Path(f"{file}.dos").write_text(f"select max(price), sum(qty) from loadText('{file}') group by sym, bar(time, 1m)")
    return ["eddy", "run", "--format", "csv", f"{file}.dos"]


def scan(file: str) -> str:
    return f"select sum(epoch_ms(time::timestamp)), sum(strlen(sym)), sum(price), sum(qty), sum(amount) from '{file}'"


def store(file: str) -> str:
    return f"copy (from '{file}') to 'stored.parquet'"


def bars(file: str) -> str:
    return (f"copy (select sym, date_trunc('minute', time::timestamp), max(price), sum(qty) from '{file}' "
            "group by all) to '/dev/null' (format csv)")


def export(stem: str, suffix: str) -> str:
    return f"copy (from '{stem}.parquet') to '/dev/null' (format {suffix.rstrip('l')})"


def time_files(stem: str, rows: int) -> None:
    def against(title: str, ours: list[str] | str, query: str) -> None:
        entrants = {"Eddy": lambda: call(*(import_words(ours) if isinstance(ours, str) else ours))}
        if rows == SMALL:
            race(f"{title}, {rows:,} rows", "command", "ms",
                 entrants | {"DuckDB in Python": command(*duckdb_words(query))})
        else:
            race(f"{title}, {rows:,} rows", "command", "ns/row",
                 entrants | {"DuckDB": lambda: duck.execute(query)}, rows)

    call("eddy", "import", f"dfs://bench/{stem}", f"{stem}.csv")
    if duck:
        duck.execute(f"copy (from '{stem}.csv') to '{stem}.parquet'")
    for suffix, name in FORMATS.items():
        file = f"{stem}.{suffix}"
        new_table()
        against(f"eddy pub of {name}", ["eddy", "pub", "trades", file], scan(file))
        against(f"eddy import of {name}", file, store(file))
        against(f"eddy run of minute bars over {name}", bars_words(file), bars(file))
    against("eddy replay of a stored table", ["eddy", "replay", f"dfs://bench/{stem}=trades"], scan(f"{stem}.parquet"))
    new_table(1 << rows.bit_length())
    call("eddy", "pub", "trades", f"{stem}.csv", "--end")
    for suffix, name in FORMATS.items():
        against(f"eddy sub as {name}", ["eddy", "sub", "trades", "--from", "oldest", "--format", suffix],
                export(stem, suffix))


def measure_memory(file: str, rows: int) -> None:
    new_table()
    for title, ours, query in (("eddy pub of CSV", ["eddy", "pub", "trades", file], scan(file)),
                               ("eddy import of CSV", import_words(file), store(file)),
                               ("eddy run of minute bars over CSV", bars_words(file), bars(file))):
        compare(f"Peak memory: {title}, {rows:,} rows", "command", "MB", {
            "Eddy": lambda: peak_megabytes(*ours), "DuckDB in Python": lambda: peak_megabytes(*duckdb_words(query))},
            rounds=1)


def main() -> None:
    use_one_core()
    for stem, rows in ("small", SMALL), ("large", LARGE):
        market.write_files(market.trades(rows), Path(stem))
        time_files(stem, rows)
    header, _, body = Path("large.csv").read_text().partition("\n")
    Path("tenfold.csv").write_text(header + "\n" + 10 * body)
    measure_memory("large.csv", LARGE)
    measure_memory("tenfold.csv", 10 * LARGE)


main()
