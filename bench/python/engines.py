"""Each family of engines through eddy.run, from DataFrame to DataFrame, on one core. A peer has its own table."""

from collections.abc import Callable
from typing import Any

import eddy
import market
from figure import duck, pl, race, use_one_core

ROWS = 1_000_000
TREND = """@state
def trend(p){ f = ema(p, 20); s = ema(p, 40); d = 1000 * (f - s) / (f + s); return ema(d, 10) - ema(d, 20) }
"""

use_one_core()
trades = market.trades(ROWS)[["time", "sym", "price", "qty"]]
quotes = market.trades(ROWS, seed=2)[["time", "sym", "price"]].rename(columns={"price": "bid"})
if pl:
    polars_trades, polars_quotes = pl.from_pandas(trades), pl.from_pandas(quotes)
    price, qty, time = pl.col("price"), pl.col("qty"), pl.col("time")
if duck:
    duck.execute("create table ticks as from trades")


def against(title: str, script: str, peers: dict[str, Callable[[], object]], **tables: Any) -> None:
    tables = tables or {"trades": trades}
    race(f"eddy.run: {title}", "Python", "ns/row", {"Eddy": lambda: eddy.run(script, tables).to_pandas(), **peers},
         sum(map(len, tables.values())))


def engine(output: str, create: str, feed: str = "engine.append!(trades)") -> str:
    """`output` is as in "sym SYMBOL, trend DOUBLE"."""
    types = dict(column.split() for column in output.split(","))
    return f"result = table({market.empty_table(types)})\nengine = {create}\n{feed}\nresult"


def trend_in_polars(frame: Any) -> Any:
    def ema(name: str, window: int) -> Any:
        return pl.col(name).ewm_mean(span=window, adjust=False).over("sym")

    fast, slow = pl.col("fast"), pl.col("slow")
    return (frame.lazy().with_columns(fast=ema("price", 20), slow=ema("price", 40))
            .with_columns(spread=1000 * (fast - slow) / (fast + slow))
            .select("sym", ema("spread", 10) - ema("spread", 20)).collect())


def time_factors() -> None:
    query = TREND + "select sym, trend(price) as factor from trades context by sym"
    prices = trades[["sym", "price"]]
    against("context by, nested ema", query, {"Polars": lambda: trend_in_polars(polars_trades)}, trades=prices)
    if pl:
        named = polars_trades.with_columns(pl.col("sym").cast(pl.String))
    against("context by a STRING, nested ema", query, {"Polars": lambda: trend_in_polars(named)},
            trades=prices.astype({"sym": str}))
    against("reactive engine, nested ema", TREND + engine("sym SYMBOL, factor DOUBLE", """createReactiveStateEngine(
        "e", <trend(price)>, trades, result, `sym)"""), {"Polars": lambda: trend_in_polars(polars_trades)},
            trades=prices)
    few = prices[:10].astype({"sym": str})
    if pl:
        polars_few = pl.from_pandas(few)
    race("eddy.run: context by, nested ema, ten rows", "Python", "us", {
        "Eddy": lambda: eddy.run(query, {"trades": few}).to_pandas(), "Polars": lambda: trend_in_polars(polars_few)},
        rounds=21)


def time_windows() -> None:
    flushed = "engine.append!(trades)\nflushStreamEngine(engine)"
    against("time-series engine, one-minute bars", engine(
        "time TIMESTAMP, sym SYMBOL, open DOUBLE, high DOUBLE, low DOUBLE, close DOUBLE, volume LONG",
        """createTimeSeriesEngine("e", 1m, 1m, <[first(price), max(price), min(price), last(price), sum(qty)]>,
           trades, result, `time, keyColumn=`sym)""", flushed), {
        "Polars": lambda: polars_trades.group_by(time.dt.truncate("1m"), "sym").agg(
            qty.sum(), open=price.first(), high=price.max(), low=price.min(), close=price.last()),
        "DuckDB": lambda: duck.sql("""select date_trunc('minute', time), sym, first(price), max(price), min(price),
            last(price), sum(qty) from ticks group by all""").df()})
    against("session engine", engine("time TIMESTAMP, sym SYMBOL, volume LONG", """createSessionWindowEngine(
        "e", 20s, <sum(qty)>, trades, result, `time, keyColumn=`sym)""", flushed), {
        "Polars": lambda: polars_trades.group_by(
            "sym", (time.diff().dt.total_milliseconds() >= 20000).fill_null(True).cum_sum().over("sym")).agg(
            qty.sum(), start=time.first())})
    against("anomaly engine", engine("time TIMESTAMP, sym SYMBOL, rule INT, alert STRING", """
        createAnomalyDetectionEngine("e", <[qty > 3000]>, trades, result, `time, `sym)""".lstrip()),
            {"Polars": lambda: polars_trades.filter(qty > 3000).select("time", "sym", rule=0, alert=pl.lit("qty"))})
    market_wide = trades.assign(time=trades["time"].dt.floor("10s")).drop_duplicates(["time", "sym"])
    if pl:
        polars_wide = pl.from_pandas(market_wide)
    against("cross-sectional engine, ranks", engine("time TIMESTAMP, sym SYMBOL, place INT", """
        createCrossSectionalEngine("e", <[sym, rank(price)]>, trades, result, `sym, triggeringPattern="keyCount",
            triggeringInterval=4000, useSystemTime=false, timeColumn=`time, lastBatchOnly=true)""".lstrip(), flushed),
            {"Polars": lambda: polars_wide.select("time", "sym", price.rank("min").over("time"))}, trades=market_wide)


def time_joins() -> None:
    both = "getRightStream(engine).append!(quotes)\ngetLeftStream(engine).append!(trades)\nflushStreamEngine(engine)"
    against("asof join engine", engine("time TIMESTAMP, sym SYMBOL, price DOUBLE, bid DOUBLE", """createAsofJoinEngine(
        "e", trades, quotes, result, <[price, bid]>, `sym, `time)""", both), {
        "Polars": lambda: polars_trades.drop("qty").join_asof(polars_quotes, on="time", by="sym",
                                                              check_sortedness=False)}, trades=trades, quotes=quotes)
    against("lookup join engine", engine("sym SYMBOL, price DOUBLE, bid DOUBLE", """createLookupJoinEngine(
        "e", trades, quotes, result, <[price, bid]>, `sym)""", both), {
        "Polars": lambda: polars_trades.select("sym", "price").join(
            polars_quotes.group_by("sym").agg(pl.col("bid").last()), on="sym", how="left")},
            trades=trades, quotes=quotes)


def time_routes() -> None:
    against("rule engine", engine("sym SYMBOL, qty LONG, rule INT", """createRuleEngine("e",
        dict([string(NULL)], [[<qty <= 1000>, <price * qty <= 100000>]]), trades, `sym`qty, result)"""), {
        "Polars": lambda: polars_trades.select("sym", "qty", rule=pl.when(qty > 1000).then(0).when(
            price * qty > 100000).then(1))})
    against("streamFilter", engine("time TIMESTAMP, sym SYMBOL, price DOUBLE, qty LONG", """streamFilter("e", trades,
        dict(`condition`handler, [<qty > 500>, result]))"""), {"Polars": lambda: polars_trades.filter(qty > 500)})


time_factors()
time_windows()
time_joins()
time_routes()
