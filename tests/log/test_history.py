"""eddy import, and stored tables in scripts."""

import os
import pty
import subprocess

import pytest

HEADER = "time,sym,price\n"
DAY_1 = HEADER + "2024-03-01T09:30:00.000,007,1.5\n2024-03-01T09:30:01.000,B,2\n"
LOAD = 't = loadTable("dfs://db", "trades")\n'


def query(eddy, script, **options):
    return eddy("run", "--data", "data", "--format", "csv", eddy.write("query.dos", script), **options)


def count(eddy):
    return int(query(eddy, LOAD + "select count(*) from t").stdout.split()[1])


def many_rows(rows):
    return "".join(f"2024-03-02T09:30:00.000,S{i % 999},{i * 0.37}\n" for i in range(rows))


def test_imports_add_to_a_table_whatever_the_order_and_case_of_their_columns(eddy):
    done = eddy("import", "dfs://db/trades", eddy.write("1.csv", DAY_1))
    assert done.stdout == "imported 2 rows into dfs://db/trades\n"
    eddy.write("2.jsonl", '{"PRICE": 3, "sym": "C", "time": "2024-03-02T10:00:00.000"}\n')
    subprocess.run(["zstd", "-q", "2.jsonl"], cwd=eddy.folder, check=True)
    eddy("import", "dfs://db/trades", "2.jsonl.zst", "-", input="Sym,Time,Price\nD,2024-03-03T10:00:00.000,\n")
    assert query(eddy, LOAD + "select sym, price from t").stdout.split() == ["sym,price", "007,1.5", "B,2", "C,3", "D,"]
    assert query(eddy, LOAD + "exec sym from t where date(time) = 2024.03.02").stdout.strip() in ('["C"]', "[C]")


def test_a_new_table_has_types_that_hold_every_file(eddy):
    files = eddy.write("1.csv", "n,x,id\n1,1,5\n"), eddy.write("2.csv", "x,n,id\n0.5,5000000000,6\n")
    eddy("import", "dfs://db/trades", *files, "--types", "id:SYMBOL")
    rows = query(eddy, LOAD + 'select n, x, id + "!" as id from t').stdout.split()
    assert rows == ["n,x,id", "1,1,5!", "5000000000,0.5,6!"]
    assert "'id' is SYMBOL, not INT" in eddy("import", "dfs://db/trades", "1.csv", "--types", "id:INT", status=1).stderr


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("cells, type_name, read", [
    (["600519", "000001"], "SYMBOL", ["600519", "000001"]),
    (["", "1.50"], "DOUBLE", ["", "1.5"]),
    (["NA", "7"], "LONG", ["", "7"]),
    (["A", "x" * 65], "STRING", ["A", "x" * 65]),
    (["2024-03-01", "2024-03-01T09:30:00"], "DATETIME", ["2024-03-01T00:00:00", "2024-03-01T09:30:00"]),
    (["[1]", "[0.5]"], "DOUBLE[]", ["[1]", "[0.5]"]),
])
def test_the_order_of_files_changes_no_type(eddy, cells, type_name, read, step):
    files = [eddy.write(f"{n}.tsv", f"n\tx\n{n}\t{cell}\n") for n, cell in enumerate(cells)]
    eddy("import", "dfs://db/trades", eddy.write("none.tsv", "n\tx\n"), *files[::step], "--delimiter", "\\t")
    found = query(eddy, LOAD + "select typeString from schema(t).colDefs\nselect * from t order by n").stdout
    assert found.replace('"', "").split() == ["typeString", "LONG", type_name, "n,x", f"0,{read[0]}", f"1,{read[1]}"]


def test_a_new_table_drops_no_column_of_a_later_file(eddy):
    files = eddy.write("1.csv", "n\n1\n"), eddy.write("2.csv", "n,qty\n2,5\n")
    assert "1.csv: the file has no column 'qty'" in eddy("import", "dfs://db/trades", *files, status=1).stderr
    eddy("import", "dfs://db/trades", eddy.write("1.jsonl", '{"n": 1}\n'), "2.csv", "--types", "n: INT, qty: INT")
    assert query(eddy, LOAD + "select * from t").stdout.split() == ["n,qty", "1,", "2,5"]


def test_a_failed_import_leaves_the_table_as_it_was(eddy):
    eddy.write("bad.csv", HEADER + many_rows(60000) + "2024-03-02T09:30:00.000,X,twelve\n")
    eddy("import", "dfs://db/trades", "bad.csv", "--types", "price:DOUBLE", status=1)
    assert "no stored table 'trades'" in query(eddy, LOAD, status=1).stderr
    eddy("import", "dfs://db/trades", eddy.write("1.csv", DAY_1))
    before = {path: path.stat().st_size for path in (eddy.folder / "data").rglob("*.rows")}
    assert "bad.csv: line 60002" in eddy("import", "dfs://db/trades", "1.csv", "bad.csv", status=1).stderr
    assert count(eddy) == 2
    assert {path: path.stat().st_size for path in before} == before


def test_a_killed_import_leaves_the_table_as_it_was(eddy):
    eddy("import", "dfs://db/trades", eddy.write("1.csv", DAY_1))
    [segment] = (eddy.folder / "data").rglob("*.rows")
    importing = eddy.spawn(eddy.program, "import", "dfs://db/trades", "-", stdin=subprocess.PIPE)
    importing.stdin.write(HEADER)
    while segment.stat().st_size < 100000:
        importing.stdin.write(many_rows(10000))
    assert count(eddy) == 2
    importing.kill()
    importing.wait()
    assert count(eddy) == 2
    eddy("import", "dfs://db/trades", "1.csv")
    assert count(eddy) == 4


def test_progress_shows_on_a_terminal_only(eddy):
    eddy.write("big.csv", HEADER + many_rows(30000))
    assert eddy("import", "dfs://db/trades", "big.csv").stderr == ""
    ours, theirs = pty.openpty()
    assert eddy.spawn(eddy.program, "import", "dfs://db/trades", "big.csv", stderr=theirs).wait() == 0
    assert b"importing [" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_a_stored_table_takes_appends_and_a_subscription(eddy):
    eddy("import", "dfs://db/trades", eddy.write("1.csv", DAY_1))
    query(eddy, LOAD + """
        share streamTable(1:0, `time`sym`price, [TIMESTAMP, SYMBOL, DOUBLE]) as live
        subscribeTable(tableName="live", actionName="save", handler=t, msgAsTable=true)
        for (i in 1..50) {
            insert into live values(2024.03.02T10:00:00.000, "L", i)
            again = loadTable("dfs://db", "trades")
            again.append!(table([2024.03.02T10:00:00.000] as time, ["A"] as sym, [-i] as price))
        }""")
    assert query(eddy, LOAD + "select count(*), sum(price) from t where sym in `L`A").stdout.split()[1] == "100,0"


def test_load_table_reads_a_persistent_table_up_to_its_last_row(eddy):
    script = """
        enableTableShareAndPersistence(streamTable(1:0, `time`n, [TIME, INT]), "ticks")
        insert into ticks values(10:00:00.000, 1)
        select count(*) from loadTable("dfs://any", "ticks")"""
    assert query(eddy, script).stdout.split()[1] == "1"
    assert query(eddy, script).stdout.split()[1] == "2"
    refused = query(eddy, 'loadTable("dfs://any", "ticks").append!(table([10:00:00.000] as time, [1] as n))', status=1)
    assert "log of stream table 'ticks'" in refused.stderr


def test_load_table_finds_a_persistent_table_that_is_not_yet_in_use(eddy):
    script = """enableTableShareAndPersistence(streamTable(1:0, [`n], [INT]), "ticks")
        select count(*) from loadTable("dfs://db", "ticks")"""
    assert eddy.run(script).stdout.split() == ["count", "0"]
    assert "table ticks: persistent" in eddy("explain", "script.dos").stdout


def test_a_query_skips_the_blocks_that_its_times_rule_out(eddy):
    eddy("import", "dfs://db/trades", eddy.write("1.csv", DAY_1))
    eddy("import", "dfs://db/trades", eddy.write("2.csv", HEADER + many_rows(100)))
    [segment] = (eddy.folder / "data").rglob("*.rows")
    damaged = bytearray(segment.read_bytes())
    damaged[-1] ^= 1
    segment.write_bytes(damaged)
    assert query(eddy, LOAD + "select count(*) from t where time < 2024.03.01T12:00:00.000").stdout.split()[1] == "2"
    assert segment.name + " is damaged" in query(eddy, LOAD + "select count(*) from t", status=1).stderr


def test_names_stay_inside_the_data_folder(eddy):
    eddy("import", "dfs://../../x/..", eddy.write("1.csv", DAY_1))
    [segment] = eddy.folder.rglob("*.rows")
    assert segment.parents[2] == eddy.folder / "data" / "history"


@pytest.mark.parametrize("script, message", [
    ('loadTable("dfs://db", "trade")', "did you mean 'trades'"),
    ('loadTable("db", "trades")', 'like "dfs://market"'),
    ('dropTable("dfs://db", "trades")\nif (!existsTable("dfs://db", "trades")) ' + LOAD, "no stored table 'trades'"),
])
def test_a_missing_table_is_explained(eddy, script, message):
    eddy("import", "dfs://db/trades", eddy.write("1.csv", DAY_1))
    assert message in query(eddy, script, status=1).stderr
