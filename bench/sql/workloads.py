"""Queries and scripts, each beside the same work in Polars, NumPy or CPython.

Polars leaves groups unsorted and keeps the rows of `over` where they were, which spares it work that Eddy does.
"""

from typing import NamedTuple

ROWS = 2_000_000
TURNS = 200_000
QUERIES = 2_000

# The columns of table t, in a script and in Polars, where draw(n) is a random integer below n.
COLUMNS = {
    "time": ("2024.03.01T09:30:00.000 + (0..(rows - 1)) / 20", "pl.int_range(rows) // 20"),
    "sym": ('rand(symbol("S" + string(1..4000)), rows)', "symbols(draw(4000), 4000)"),
    "hot": ('symbol("S" + string(1..4000))[int(floor(pow(4000, rand(1.0, rows)))) - 1]',
            "symbols((4000 ** (draw(10**6) / 10**6)).floor() - 1, 4000)"),
    "one": ("take(symbol([`S1]), rows)", "symbols(draw(1), 1)"),
    "name": ('rand("trader" + string(1..4000), rows)', '"trader" + draw(4000).cast(pl.String)'),
    "tag": ('"order" + string(rand(1000000, rows))', '"order" + draw(10**6).cast(pl.String)'),
    "id": ("long(rand(1000000, rows)) * 7919", "draw(10**6) * 7919"),
    "venue": ("rand(8, rows)", "draw(8).cast(pl.Int32)"),
    "price": ("100 + rand(1000, rows) \\ 100", "100 + draw(1000) / 100"),
    "noise": ("rand(1.0, rows)", "draw(2**53) / 2**53"),
    "gappy": ("iif(rand(4, rows) == 0, NULL, rand(100.0, rows))", "pl.when(draw(4) > 0).then(draw(10**9) / 10**7)"),
    "qty": ("long(1 + rand(1000, rows))", "1 + draw(1000)"),
}

SCRIPT_PRELUDE = """
@state
def trend(p){
    f = ema(p, 20)
    s = ema(p, 40)
    d = 1000 * (f - s) / (f + s)
    return ema(d, 10) - ema(d, 20)
}
def twice(x){ return 2 * x + 1 }
"""

PEER_PRELUDE = """
def ema(column, window):
    return column.ewm_mean(span=window, adjust=False).over("sym")
def trend(t):
    means = t.select("sym", f=ema(c.price, 20), s=ema(c.price, 40))
    return means.select("sym", d=1000 * (c.f - c.s) / (c.f + c.s)).select("sym", ema(c.d, 10) - ema(c.d, 20))
def twice(x):
    return 2 * x + 1
"""


class Workload(NamedTuple):
    title: str
    script: str
    peer_code: str
    peer: str = "Polars"
    unit: str = "ns/row"
    turns: int = 0  # that a time is divided by, if not by the rows
    uses_cores: bool = True


def grouped(what: str, *keys: str) -> list[Workload]:
    listed = ", ".join(keys)
    return [
        Workload(f"group by {what}", f"select sum(qty), avg(price) from t group by {listed}",
                 f"t.group_by({keys}).agg(c.qty.sum(), c.price.mean())"),
        Workload(f"cumsum, context by {what}", f"select {listed}, cumsum(qty) from t context by {listed}",
                 f"t.select(*{keys}, c.qty.cum_sum().over({keys}))")]


def stored(title: str, script: str, peer_code: str) -> Workload:
    return Workload(f"stored table: {title}", script, peer_code + ".collect()", "Polars, Parquet")


def vector(title: str, script: str, peer_code: str, peer: str = "NumPy") -> Workload:
    return Workload(f"vector: {title}", script, peer_code, peer, uses_cores=False)


def small(title: str, script: str, peer_code: str) -> Workload:
    return Workload(f"ten rows: {title}", f"for (i in 0:{QUERIES}) r = {script}",
                    f"for i in range({QUERIES}): {peer_code}", "Polars", "ns/query", QUERIES, False)


def loop(title: str, script: tuple[str, str], peer_code: tuple[str, str]) -> Workload:
    return Workload(f"script loop: {title}", f"{script[0]}\nfor (i in 0:{TURNS}) {script[1]}",
                    f"{peer_code[0]}\nfor i in range({TURNS}): {peer_code[1]}", "CPython", "ns/turn", TURNS, False)


WORKLOADS = [
    Workload("scan: price * qty", "select price * qty from t", "t.select(c.price * c.qty)"),
    Workload("scan: sum, avg, max", "select sum(qty), avg(price), max(price) from t",
             "t.select(c.qty.sum(), c.price.mean(), high=c.price.max())"),
    Workload("scan: sum and std with NULLs", "select sum(gappy), std(gappy) from t",
             "t.select(c.gappy.sum(), std=c.gappy.std())"),
    Workload("where: two conditions keep a quarter", "select time, price * qty from t where price > 105, qty < 500",
             "t.lazy().filter(c.price > 105, c.qty < 500).select(c.time, c.price * c.qty).collect()"),
    Workload("where: one SYMBOL", "select time, price from t where sym = `S7",
             "t.lazy().filter(c.sym == 'S7').select(c.time, c.price).collect()"),
    Workload("where: in 100 SYMBOLs", 'select time, price from t where sym in ("S" + string(1..100))',
             "t.lazy().filter(c.sym.is_in([f'S{n}' for n in range(100)])).select(c.time, c.price).collect()"),
    Workload("where: STRING like", 'select time, name from t where name like "%r12%"',
             "t.lazy().filter(c.name.str.contains('r12', literal=True)).select(c.time, c.name).collect()"),
    Workload("where: sum of a half", "select sum(qty) from t where price > 105",
             "t.lazy().filter(c.price > 105).select(c.qty.sum()).collect()"),
    *grouped("1 SYMBOL", "one"),
    *grouped("4,000 SYMBOLs", "sym"),
    *grouped("4,000 skewed SYMBOLs", "hot"),
    *grouped("4,000 STRINGs", "name"),
    *grouped("SYMBOL and INT, 32,000 pairs", "sym", "venue"),
    *grouped("1 M LONGs", "id"),
    *grouped("1 M STRINGs", "tag"),
    Workload("group by: minute bars",
             "select first(price), max(price), min(price), last(price), wavg(price, qty) from t"
             " group by sym, bar(time, 1m)",
             "t.group_by(c.sym, c.time // 60000).agg(open=c.price.first(), high=c.price.max(), low=c.price.min(),"
             " close=c.price.last(), vwap=(c.price * c.qty).sum() / c.qty.sum())"),
    Workload("group by: median with NULLs", "select med(gappy) from t group by sym",
             "t.group_by(c.sym).agg(c.gappy.median())"),
    Workload("context by: nested ema", "select sym, trend(price) from t context by sym",
             "trend(t.select(c.sym, c.price))"),
    Workload("context by: mavg + mstd", "select sym, mavg(price, 20), mstd(price, 20) from t context by sym",
             "t.select(c.sym, c.price.rolling_mean(20).over(c.sym), std=c.price.rolling_std(20).over(c.sym))"),
    Workload("context by: rank", "select sym, rank(price) from t context by sym",
             "t.select(c.sym, c.price.rank('min').over(c.sym))"),
    Workload("context by: share of the sum, 1 M groups", "select id, qty \\ sum(qty) from t context by id",
             "t.select(c.id, c.qty / c.qty.sum().over(c.id))"),
    Workload("context by: last row of each", "select sym, time, price from t context by sym limit -1",
             "t.group_by(c.sym).agg(c.time.last(), c.price.last())"),
    Workload("context by: csort", "select sym, cumsum(qty) from t context by sym csort noise",
             "t.select(c.sym, c.qty.cum_sum().over(c.sym, order_by=c.noise))"),
    Workload("order by DOUBLE", "select time, noise from t order by noise",
             "t.select(c.time, c.noise).sort('noise', maintain_order=True)"),
    Workload("order by SYMBOL and DOUBLE", "select sym, price from t order by sym, price desc",
             "t.select(c.sym, c.price).sort('sym', 'price', descending=[False, True], maintain_order=True)"),
    Workload("order by 1 M STRINGs", "select tag, qty from t order by tag",
             "t.select(c.tag, c.qty).sort('tag', maintain_order=True)"),
    Workload("order by, top 100", "select top 100 time, noise from t order by noise desc",
             "t.lazy().select(c.time, c.noise).sort('noise', descending=True).head(100).collect()"),
    Workload("update a tenth", "u = select price, qty from t\nupdate u set price = price * 2 where qty <= 100",
             "t.select(c.qty, pl.when(c.qty <= 100).then(c.price * 2).otherwise(c.price))"),
    Workload("delete a tenth", "u = select time, price, qty from t\ndelete from u where qty <= 100",
             "t.select(c.time, c.price, c.qty).filter(c.qty > 100)"),
    stored("group by", "select sum(qty), avg(price) from stored group by sym",
           "stored.group_by(c.sym).agg(c.qty.sum(), c.price.mean())"),
    stored("one SYMBOL", "select time, price from stored where sym = `S7",
           "stored.filter(c.sym == 'S7').select(c.time, c.price)"),
    stored("order by, top 100", "select top 100 * from stored order by price desc",
           "stored.sort('price', descending=True).head(100)"),
    stored("context by", "select sym, cumsum(qty) from stored context by sym",
           "stored.select(c.sym, c.qty.cum_sum().over(c.sym))"),
    Workload("stream table: group by", "select sum(qty), avg(price) from stream group by sym",
             "t.group_by(c.sym).agg(c.qty.sum(), c.price.mean())"),
    small("where", "select sym, price * qty from ten where qty > 100",
          "ten.filter(c.qty > 100).select(c.sym, c.price * c.qty)"),
    small("group by", "select sum(qty) from ten group by sym", "ten.group_by(c.sym).agg(c.qty.sum())"),
    vector("sort", "sort(t.noise)", "np.sort(t['noise'].to_numpy())"),
    vector("isort", "isort(t.noise)", "np.argsort(t['noise'].to_numpy(), kind='stable')"),
    vector("distinct of 1 M", "distinct(t.id)", "t['id'].unique(maintain_order=True)", "Polars"),
    vector("distinct of 4,000 STRINGs", "distinct(t.name)", "t['name'].unique(maintain_order=True)", "Polars"),
    vector("in 1,000", "t.id in (1..1000) * 7919", "np.isin(t['id'].to_numpy(), np.arange(1, 1001) * 7919)"),
    vector("at positions", "t.price[t.qty]", "t['price'].to_numpy()[t['qty'].to_numpy()]"),
    vector("at a mask", "t.price[t.qty > 500]", "t['price'].to_numpy()[t['qty'].to_numpy() > 500]"),
    vector("reverse", "reverse(t.price)", "t['price'].to_numpy()[::-1].copy()"),
    vector("upper", "upper(t.name)", "t['name'].str.to_uppercase()", "Polars"),
    vector("string of integers", "string(t.id)", "t['id'].cast(pl.String)", "Polars"),
    loop("arithmetic", ("s = 0l", "s += i * 3 % 7"), ("s = 0", "s += i * 3 % 7")),
    loop("elements and a branch", ("v = double(0..999); s = 0.0", "if (v[i % 1000] > s) s = 0.0 else v[i % 7] = s + 1"),
         ("v = [float(x) for x in range(1000)]; s = 0.0",
          "\n    if v[i % 1000] > s: s = 0.0\n    else: v[i % 7] = s + 1")),
    loop("call", ("s = 0", "s = twice(i)"), ("s = 0", "s = twice(i)")),
    loop("dictionary", ("d = dict(0..999, take(0, 1000))", "d[i % 1000] += 1"),
         ("d = dict.fromkeys(range(1000), 0)", "d[i % 1000] += 1")),
    loop("append! to a vector", ("v = array(INT, 0)", "v.append!(i)"), ("v = []", "v.append(i)")),
    loop("insert a row", ("u = table(1:0, `n`s`x, [INT, SYMBOL, DOUBLE])", "tableInsert(u, i, `A, 1.5)"),
         ("u = [], [], []", "u[0].append(i); u[1].append('A'); u[2].append(1.5)")),
    loop("append! a one-row table",
         ("u = table(1:0, `n`s`x, [INT, SYMBOL, DOUBLE])", "u.append!(table(i as n, `A as s, 1.5 as x))"),
         ("u = {'n': [], 's': [], 'x': []}",
          "[u[k].extend(v) for k, v in {'n': [i], 's': ['A'], 'x': [1.5]}.items()]")),
]
