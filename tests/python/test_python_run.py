import os
import re
import subprocess
import sys
from pathlib import Path

import eddy
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
FACTOR = "ema(price, 5) - mavg(price, 3) / mstd(price, 4)"


def test_a_factor_over_a_frame_has_the_bits_of_the_live_engine(program):
    random = np.random.default_rng(1)
    ticks = pd.DataFrame({"sym": random.choice(list("ABC"), 500), "n": range(500), "price": random.random(500) + 1e9})
    script = program.write("live.dos", f"""
        share streamTable(1:0, `sym`n`price, [SYMBOL, LONG, DOUBLE]) as ticks
        share streamTable(1:0, `sym`factor, [SYMBOL, DOUBLE]) as factors
        engine = createReactiveStateEngine(`live, <{FACTOR}>, ticks, factors, `sym)
        subscribeTable(tableName="ticks", actionName="live", handler=engine, msgAsTable=true)""")
    assert "ready" in program.spawn(program.program, "agent", script).stdout.readline()
    with eddy.subscribe("factors") as rows:
        eddy.publish("ticks", ticks)
        live = []
        while len(live) < 500:
            live.extend(rows.read(20)["factor"])
    history = eddy.run(f"select n, {FACTOR} as factor from ticks context by sym order by n", tables={"ticks": ticks})
    assert history["factor"].tobytes() == np.array(live).tobytes()


def test_a_pipeline_runs_and_its_stream_table_comes_back(capsys):
    script = """
        share streamTable(1:0, `sym`qty, [SYMBOL, LONG]) as ticks
        share streamTable(1:0, `sym`total, [SYMBOL, LONG]) as totals
        subscribeTable(tableName="ticks", actionName="sum", msgAsTable=true,
            handler=createReactiveStateEngine(`sums, <cumsum(qty)>, ticks, totals, `sym))
        ticks.append!(feed)
        print("fed")
        totals"""
    first = eddy.run(script, {"feed": {"sym": ["A", "B", "A"], "qty": [1, 2, 4]}})
    second = eddy.run(script, {"feed": {"sym": ["C"], "qty": [8]}})
    assert first.to_numpy().tolist() == [("A", 1), ("B", 2), ("A", 5)]
    assert second.to_numpy().tolist() == [("C", 8)]
    assert capsys.readouterr().out == "fed\nfed\n"


def test_other_values_come_back_as_pythons_own():
    number, missing, vector, entries = eddy.run("(1 + 1, int(), 1.5 2.5, dict(`a`b, 1 2))")
    assert (number, missing, vector.tolist(), entries) == (2, None, [1.5, 2.5], {"a": 1, "b": 2})


def test_a_script_error_has_the_caret():
    with pytest.raises(eddy.ScriptError, match=r"(?s)prise.*\^~~~~.*did you mean 'price'") as caught:
        eddy.run("x = 1\nselect prise from t", {"t": {"price": [1.5]}})
    assert (caught.value.line, caught.value.column) == (2, 8)


def test_rejected_rows_are_reported():
    with pytest.warns(UserWarning, match="j_rejects"):
        eddy.run("out = table(1:0, `time`sym`x, [LONG, SYMBOL, LONG])\n"
                 "e = createAsofJoinEngine(`j, t, t, out, <time>, `sym, `time)\n"
                 "appendForJoin(e, true, t)", {"t": {"time": [2, 1], "sym": ["A", "A"]}})


def test_a_child_runs_scripts_though_it_was_forked_during_one(program):
    subprocess.run([sys.executable, "-c", """if True:
        import eddy, os, signal
        with eddy._run.one_at_a_time:
            if os.fork() == 0:
                signal.alarm(30)
                os._exit(eddy.run("1 - 1"))
        assert os.wait()[1] == 0
    """], env=program.env, check=True)


def test_runs_leave_no_descriptor_behind():
    eddy.run("share streamTable(1 2 as n) as t")
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(5):
        assert len(eddy.run("share streamTable(1 2 as n) as t; t")) == 2
    assert len(os.listdir("/proc/self/fd")) == before


def test_a_mixed_stream_is_split_by_source():
    mixed = eddy.run("""
        trades = table(09:30:01 09:30:03 as time, symbol(`A`B) as sym, 1.5 2.5 as price)
        notes = table([09:30:02] as time, ["halt"] as note)
        share streamTable(1:0, `time`source`row, [SECOND, SYMBOL, BLOB]) as mixed
        replay(dict(`trades`notes, (trades, notes)), mixed, `time, `time)
        mixed""")
    parts = mixed.decode({"trades": {"time": "SECOND", "sym": "SYMBOL", "price": "DOUBLE"},
                          "notes": {"time": "SECOND", "note": "STRING"}})
    assert (parts["trades"]["sym"].tolist(), parts["notes"]["note"].tolist()) == (["A", "B"], ["halt"])
    with pytest.raises(eddy.Error, match="source 'notes'"):
        mixed.decode({"notes": {"time": "SECOND", "note": "DOUBLE"}})


def test_the_manuals_examples_run(program):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], env=program.env, check=True, timeout=60)


def test_the_research_example_plots_history_and_follows_it_live(program):
    done = subprocess.run([sys.executable, ROOT / "examples/research/trend.py", program.program], cwd=program.folder,
                          env=program.env, capture_output=True, text=True, timeout=60)
    assert "live equals history on 1000 ticks" in done.stdout, done.stderr
    assert (program.folder / "trend.png").stat().st_size > 0


@pytest.mark.skipif("PEER_PYTHON" not in os.environ, reason="needs a Python with pyarrow, Polars and DuckDB")
def test_arrow_libraries_read_and_write_tables(program):
    subprocess.run([os.environ["PEER_PYTHON"], Path(__file__).with_name("arrow_peers.py")], cwd=program.folder,
                   env=program.env, check=True, timeout=120)
