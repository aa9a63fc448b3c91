"""Whole pipelines, from a real CSV file to the result, in a running Python on one core. usage: real_files.py FOLDER"""

import sys
from collections.abc import Callable
from pathlib import Path

import eddy
import market
from figure import duck, pl, race, use_one_core

FOLDER = Path(sys.argv[1])


def against(title: str, files: list[str], script: str, output: str, in_polars: Callable[..., object],
            query: str) -> None:
    """The script and the query have {0}, {1} for the files. The script fills `result`, whose columns are `output`."""
    paths = [FOLDER / f"{file}.csv" for file in files]
    if not all(map(Path.exists, paths)):
        return print(f"skipped for lack of {' or '.join(files)}.csv: {title}")
    types = dict(column.split() for column in output.split(","))
    script = f"result = table({market.empty_table(types)})\n{script.format(*paths)}\nresult"
    race(title, "Python", "ms", {"Eddy": lambda: eddy.run(script), "Polars": lambda: in_polars(*paths),
                                 "DuckDB": lambda: duck.sql(query.format(*paths)).to_arrow_table()}, rounds=9)


use_one_core()
against("Shanghai trades: one-minute bars", ["sse-trades"], """
    trades = loadText("{0}")
    engine = createTimeSeriesEngine("e", 60000, 60000, <[first(TradePrice), max(TradePrice), min(TradePrice),
        last(TradePrice), sum(TradeQty)]>, trades, result, `TradeTime, keyColumn=`SecurityID)
    engine.append!(trades)
    flushStreamEngine(engine)""",
        "time TIMESTAMP, id LONG, open DOUBLE, high DOUBLE, low DOUBLE, close DOUBLE, volume LONG",
        lambda file: pl.read_csv(file, schema_overrides={"TradeAmount": pl.Float64}).group_by(
            pl.col("TradeTime").str.to_datetime("%Y.%m.%dT%H:%M:%S%.3f").dt.truncate("1m"), "SecurityID").agg(
            pl.col("TradeQty").sum(), open=pl.first("TradePrice"), high=pl.max("TradePrice"), low=pl.min("TradePrice"),
            close=pl.last("TradePrice")),
        """select date_trunc('minute', strptime(TradeTime, '%Y.%m.%dT%H:%M:%S.%g')), SecurityID, first(TradePrice),
           max(TradePrice), min(TradePrice), last(TradePrice), sum(TradeQty) from '{0}' group by all""")
against("Shenzhen trades: moving average and deviation", ["szse-trades"], """
    trades = loadText("{0}")
    createReactiveStateEngine("e", <[mavg(Price, 20), mstd(Price, 20)]>, trades, result, `Symbol).append!(trades)""",
        "sym SYMBOL, mean DOUBLE, deviation DOUBLE",
        lambda file: pl.read_csv(file, schema_overrides={"Symbol": pl.String}).drop_nulls().select(
            "Symbol", mean=pl.col("Price").rolling_mean(20).over("Symbol"),
            deviation=pl.col("Price").rolling_std(20).over("Symbol")),
        """select Symbol, avg(Price) over recent, stddev(Price) over recent from '{0}'
           window recent as (partition by Symbol order by Datetime rows 19 preceding)""")
against("US trades and quotes: cost against the quote in force", ["us-trades", "us-quotes"], """
    trades = loadText("{0}")
    quotes = loadText("{1}")
    engine = createAsofJoinEngine("e", trades, quotes, result, <Trade_Price - (Bid_Price + Offer_Price) / 2>, `Symbol,
        `Time)
    getRightStream(engine).append!(quotes)
    getLeftStream(engine).append!(trades)
    flushStreamEngine(engine)""", "time NANOTIME, sym SYMBOL, cost DOUBLE",
        lambda trades, quotes: pl.read_csv(trades, try_parse_dates=True).join_asof(
            pl.read_csv(quotes, try_parse_dates=True), on="Time", by="Symbol", check_sortedness=False).select(
            "Time", "Symbol", pl.col("Trade_Price") - (pl.col("Bid_Price") + pl.col("Offer_Price")) / 2),
        """select t.Time, t.Symbol, Trade_Price - (Bid_Price + Offer_Price) / 2
           from '{0}' t asof left join '{1}' q on t.Symbol = q.Symbol and t.Time >= q.Time""")
against("Device states: changes only", ["device-state"], """
    states = loadText("{0}")
    createReactiveStateEngine("e", <[ts, value]>, states, result, `tag,
        filter=<isValid(prev(value)) && value != prev(value)>).append!(states)""",
        "tag SYMBOL, ts TIMESTAMP, value LONG",
        lambda file: pl.read_csv(file).filter(pl.col("value") != pl.col("value").shift().over("tag")).with_columns(
            pl.col("ts").str.to_datetime("%Y.%m.%dT%H:%M:%S%.3f")),
        """select tag, strptime(ts, '%Y.%m.%dT%H:%M:%S.%g'), value from '{0}'
           qualify value != lag(value) over (partition by tag order by ts)""")
