"""The cross-sectional engine against a naive model of its triggers and metrics."""

import csv
import io
import itertools
import random

import pytest


def present(rows, column="x"):
    return [row[column] for row in rows if row[column] is not None]


def total(values):
    return sum(values) if values else None


def rank(values, value):
    return None if value is None else sum(other is not None and other < value for other in values)


def aggregates(rows):
    products = [row["x"] * row["w"] for row in rows if row["x"] is not None]
    return [[total(present(rows)), total(products), max(present(rows), default=None), rows[-1]["w"], len(rows)]]


def ranks(rows):
    weights = present(rows, "w")
    gaps = [None if row["x"] is None else abs(row["x"] - max(weights)) for row in rows]
    return [[row["key"], rank(present(rows), row["x"]), rank(gaps, gap),
             sorted(range(len(rows)), key=lambda i: -weights[i]).index(at),
             sum(weight * rank(weights, weight) for weight in weights)]
            for at, (row, gap) in enumerate(zip(rows, gaps))]


def vectors(rows):
    weights = present(rows, "w")
    return [[ordered, running, sum(weights), len(set(weights)), row["key"]]
            for row, ordered, running in zip(rows, sorted(weights), itertools.accumulate(weights))]


METRICS = {
    aggregates: "sum(x), wsum(x, w), max(x), last(w), count(*)",
    ranks: "key, rank(x), rank(abs(x - max(w))), rank(w, false, tiesMethod='first'), sum(w * rank(w))",
    vectors: "sort(w), cumsum(w), sum(w), nunique(w), key",
}


class Model:
    def __init__(self, metrics, pattern, interval=1, grace=None, last_only=False, context=False, updated_only=False,
                 filtered=False):
        self.__dict__.update(locals())
        self.table, self.updated, self.held, self.output = {}, set(), [], []
        self.pending, self.dropped, self.time = 0, 0, None

    def options(self):
        interval = f"({self.interval}, {self.grace})" if self.grace else self.interval
        flags = {"lastBatchOnly=true": self.last_only, "contextByColumn=`grp": self.context,
                 "updatedContextGroupsOnly=true": self.updated_only, "keyFilter=<w > max(w) - 6>": self.filtered}
        return ", ".join([f"`{self.pattern}, {interval}, false, `ts", *(text for text, on in flags.items() if on)])

    def store(self, rows):
        for row in rows:
            self.table[row["key"]] = row
            self.updated.add(row["grp"])
        self.pending += len(rows)

    def calculate(self, time):
        groups = {}
        for row in self.table.values() if self.pending else []:
            picked = not self.filtered or row["w"] > max(present(self.table.values(), "w")) - 6
            if picked and (not self.updated_only or row["grp"] in self.updated):
                groups.setdefault((row["grp"],) if self.context else (), []).append(row)
        self.output += [[time, *group, *cells] for group, rows in groups.items() for cells in self.metrics(rows)]
        self.pending, self.updated = 0, set()

    def release(self):
        held, self.held = self.held, []
        if held:
            self.calculate(self.time)
            self.run(held)

    def run(self, rows):
        time = rows[0]["ts"]
        if self.held and time > self.held[0]["ts"]:
            self.release()
        if self.time is not None and time != self.time and time < (self.held[0]["ts"] if self.held else self.time):
            self.dropped += len(rows)
        elif time != self.time and self.grace and self.pending:
            self.held += rows
            if len(self.held) >= self.grace:
                self.release()
        else:
            if time != self.time:
                self.calculate(self.time)
                self.time, self.table = time, {} if self.last_only else self.table
            self.store(rows)
            if self.pending >= self.interval:
                self.calculate(time)
                self.release()

    def batch(self, rows):
        if self.pattern == "keyCount":
            for _, run in itertools.groupby(rows, lambda row: row["ts"]):
                self.run(list(run))
            return
        for row in rows:
            if self.pattern == "dataInterval" and (self.time is None or row["ts"] >= self.time):
                self.calculate(self.time)
                self.time = (row["ts"] // self.interval + 1) * self.interval
            self.store([row])
            if self.pattern == "perRow" or (self.pattern == "perBatch" and row is rows[-1]):
                self.calculate(row["ts"])


CONFIGURATIONS = [
    dict(pattern="perRow"),
    dict(pattern="perRow", context=True, updated_only=True),
    dict(pattern="perBatch", filtered=True),
    dict(pattern="perBatch", context=True),
    dict(pattern="dataInterval", interval=3, context=True, updated_only=True, filtered=True),
    dict(pattern="keyCount", interval=7, last_only=True),
    dict(pattern="keyCount", interval=9, grace=3),
    dict(pattern="keyCount", interval=9, grace=4, last_only=True, context=True),
]


def random_batches(seed):
    draw = random.Random(seed)
    sizes = [draw.choice([1, 1, 2, 5, 12]) for _ in range(40)] + [300, 1, 2]
    return [[{"ts": 6 + number // 3 + (draw.choice([0] * 9 + [-1, 1, 2]) if size < 300 else 3),
              "key": draw.randrange(45), "grp": draw.randrange(4), "x": draw.choice([None, *range(-20, 20)]),
              "w": draw.randrange(10)}
             for _ in range(size)] for number, size in enumerate(sizes)]


@pytest.mark.parametrize("executor", ["compiled", "interpreted"])
@pytest.mark.parametrize("metrics", METRICS, ids=lambda metrics: metrics.__name__)
def test_every_trigger_gives_what_the_model_does(eddy, metrics, executor):
    for seed, configuration in enumerate(CONFIGURATIONS):
        if executor == "compiled" and seed not in (0, 4):
            continue
        model = Model(metrics, **configuration)
        width = 5 + model.context
        script = ["ticks = table(1:0, `ts`key`grp`x`w, [SECOND, INT, INT, DOUBLE, LONG])",
                  f"out = table(1:0, 'c' + string(0..{width}), join(SECOND, take(LONG, {width})))",
                  f"e = createCrossSectionalEngine(`e, <[{METRICS[metrics]}]>, ticks, out, `key, {model.options()})"]
        for rows in random_batches(seed):
            model.batch(rows)
            cells = [str([row[name] for row in rows]).replace("None", "int()") for name in rows[0]]
            script.append(f"insert into e values(second({cells[0]}), {', '.join(cells[1:])})")
        script.append(f"select int(c0), {', '.join(f'c{i + 1}' for i in range(width))} from out")
        done = eddy.run("\n".join(script), env={"EDDY_EXECUTOR": executor})
        got = [[int(cell) if cell else None for cell in row] for row in list(csv.reader(io.StringIO(done.stdout)))[1:]]
        assert got == model.output, configuration
        assert (f" {model.dropped} rows" in done.stderr) if model.dropped else "rejected" not in done.stderr
