"""Every kind of engine goes on after a kill, a restart and a deployment as if nothing had happened."""

import random

from agent_rig import agents_fixture, parse  # noqa: F401

INPUTS = """
share streamTable(1:0, `time`sym`note`price`qty, [TIMESTAMP, SYMBOL, STRING, DOUBLE, LONG]) as trades
share streamTable(1:0, `time`sym`bid, [TIMESTAMP, SYMBOL, DOUBLE]) as quotes
defg spread(x) { return max(sort(x)) - min(x) }
"""
ONE = "dummyTable=trades, outputTable=OUT, keyColumn=`sym"
TIMED = ONE + ", timeColumn=`time"
TWO = "leftTable=trades, rightTable=quotes, outputTable=OUT, matchingColumn=`sym"
BAR = "TIMESTAMP, SYMBOL, DOUBLE"

# name: (the call after its name, the output's types)
ENGINES = {
    "reactive": (f"ReactiveStateEngine(metrics=<[prev(note), mmed(price, 5) + tmsum(time, qty, 9s)]>, {ONE})",
                 "SYMBOL, STRING, DOUBLE"),
    "sliding": (f"TimeSeriesEngine(windowSize=9s, step=3s, metrics=<[med(price) + spread(qty), first(note)]>, {TIMED})",
                BAR + ", STRING"),
    "forced": (f"TimeSeriesEngine(windowSize=2s, step=2s, metrics=<avg(price)>, {TIMED}, forceTriggerTime=1000, "
               "fill='ffill')", BAR),
    "delayed": (f"TimeSeriesEngine(windowSize=4s, step=2s, metrics=<last(price)>, {TIMED}, acceptedDelay=1500)", BAR),
    "daily": (f"DailyTimeSeriesEngine(windowSize=5s, step=5s, metrics=<std(price)>, {TIMED}, "
              "sessionBegin=09:30:00.000 09:31:00.000, sessionEnd=09:30:30.000 15:00:00.000)", BAR),
    "bucket": (f"TimeBucketEngine(timeCutPoints=09:30:00 + 7 * (0..40), metrics=<sum(price)>, {TIMED})", BAR),
    "session": (f"SessionWindowEngine(sessionGap=2000, metrics=<sum(price)>, {TIMED})", BAR),
    "anomaly": (f"AnomalyDetectionEngine(metrics=<[qty > avg(qty), qty < prev(qty)]>, {TIMED}, windowSize=6000, "
                "step=3000)", "TIMESTAMP, SYMBOL, INT, STRING"),
    "ranks": (f"CrossSectionalEngine(metrics=<[sym, rank(price) + med(qty)]>, {TIMED}, useSystemTime=false, "
              "triggeringPattern='dataInterval', triggeringInterval=5000)", BAR),
    "index": (f"CrossSectionalEngine(metrics=<wsum(price, qty)>, {TIMED}, useSystemTime=false, "
              "triggeringPattern='perRow')", "TIMESTAMP, DOUBLE"),
    "rules": ('RuleEngine(ruleSets=dict(["S1", ""], [[<qty < 5>], [<qty < 8>, <price > 20>]]), dummyTable=trades, '
              "outputColumns=`sym`note, outputTable=OUT, ruleSetColumn=`sym)", "SYMBOL, STRING, INT"),
    "dispatch": ("StreamDispatchEngine(dummyTable=trades, keyColumn=`note, dispatchType='uniform', "
                 "outputTable=[OUT, table(1:0, `a`b`c`d`e, [TIMESTAMP, SYMBOL, STRING, DOUBLE, LONG])])",
                 "TIMESTAMP, SYMBOL, STRING, DOUBLE, LONG"),
    "filtered": ("streamFilter(dummyTable=trades, filter=dict(`condition`handler, (<qty != 3>, OUT)))",
                 "TIMESTAMP, SYMBOL, STRING, DOUBLE, LONG"),
    "parsed": (f"streamEngineParser(metrics=<[sym, rowRank(deltas(price))]>, {TIMED}, triggeringPattern='keyCount', "
               "triggeringInterval=3)", BAR),
    "asof": (f"AsofJoinEngine(metrics=<[price - bid, note]>, {TWO}, timeColumn=`time)", BAR + ", STRING"),
    "around": (f"WindowJoinEngine(window=-3000:1000, metrics=<toArray(bid)>, {TWO}, timeColumn=`time)", BAR + "[]"),
    "nearest": (f"NearestJoinEngine(kNearest=3, metrics=<avg(bid)>, {TWO}, timeColumn=`time)", BAR),
    "equi": (f"EquiJoinEngine(metrics=<price - bid>, {TWO}, timeColumn=`time)", BAR),
    "lookup": (f"LookupJoinEngine(metrics=<price - bid>, {TWO})", "SYMBOL, DOUBLE"),
    "semi": (f"LeftSemiJoinEngine(metrics=<[price - bid, note]>, {TWO})", "SYMBOL, DOUBLE, STRING"),
    "latest": (f"SnapshotJoinEngine(metrics=<price - bid>, {TWO}, timeColumn=`time)",
               "SYMBOL, TIMESTAMP, TIMESTAMP, DOUBLE"),
}


def definition(name, call, types):
    columns = "".join(f"`c{i}" for i in range(len(types.split(","))))
    call = call.replace("OUT", f"{name}Out").replace("(", f'(name="{name}", ', 1)
    handlers = {"trades": "getLeftStream(e)", "quotes": "getRightStream(e)"} if TWO[:16] in call else {"trades": "e"}
    return (f"share streamTable(1:0, {columns}, [{types}]) as {name}Out\n"
            f"e = {'' if call.startswith('stream') else 'create'}{call}\n"
            + "".join(f'subscribeTable(tableName="{table}", actionName="{name}", handler={handler})\n'
                      for table, handler in handlers.items()))


SCRIPT = INPUTS + "".join(definition(name, *engine) for name, engine in ENGINES.items())


def inserts(rounds):
    """A batch of trades and one of quotes for each round, with some rows late."""
    draw = random.Random(1)
    for start in range(0, 20 * rounds, 20):
        for table in ("trades", "quotes"):
            rows = range(start, start + 20)
            cells = [[500 * (n - 9 * (draw.random() < 0.1)) + 5000 for n in rows],
                     [f"S{draw.randrange(4)}" for _ in rows], [f"note {draw.randrange(30)}" for _ in rows],
                     [draw.randrange(1000) / 7 for _ in rows], [draw.randrange(10) for _ in rows]]
            cells = cells if table == "trades" else cells[:2] + cells[3:4]
            yield f"insert into {table} values(2024.03.01T09:30:00.000 + {str(cells)[1:-1]})\n"


def test_outputs_and_rejects_are_those_of_an_undisturbed_run(eddy, agents):
    def restart():
        agents.drain()
        agents.start("pipeline.dos")

    def deploy():
        said = eddy("deploy", eddy.write("pipeline.dos", SCRIPT + "// revised")).stdout
        assert said.count("keeps its state") == said.count("engine ") >= len(ENGINES)

    def kill():
        agents.kill("worker")

    troubles = [kill, restart, kill, kill, deploy, kill, restart, deploy, kill, kill]
    batches = list(inserts(len(troubles) // 2 + 1))
    agents.run(SCRIPT)
    for batch, trouble in zip(batches, troubles + [None, None]):
        agents.query(batch + "size(trades)")
        if trouble:
            trouble()
    tables = [f"{name}Out" for name in ENGINES] + ["sliding_rejects", "asof_rejects"]
    queries = "".join(f'print("{table}")\nselect * from {table}\n' for table in tables)
    expected = parse(eddy.run(SCRIPT + "".join(batches) + queries).stdout)
    assert len(expected) > 50 * len(tables)
    assert agents.query(queries) == expected
