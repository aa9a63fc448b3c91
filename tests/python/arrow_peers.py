"""Tables through pyarrow, Polars, DuckDB and Parquet and back. Run by test_python_run.py in a Python that has them."""

import duckdb
import eddy
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from every_type import EVERY_TYPE


def text(rows, types):
    """The rows as Eddy shows them after they are stored in columns of these types."""
    with eddy.Publisher("t", types) as publisher, eddy.subscribe("t") as subscriber:
        publisher.publish(rows)
        return subscriber.read().to_pandas().astype(str).values.tolist()


table = eddy.run(EVERY_TYPE)
expected = text(table, table.types)
arrow = pa.table(table)
arrow.validate(full=True)
pq.write_table(arrow, "history.parquet")
for peer in (arrow, pl.DataFrame(table), duckdb.sql("select * from arrow"), pq.read_table("history.parquet")):
    assert text(peer, table.types) == expected, type(peer)
assert text(arrow.slice(1), table.types) == expected[1:]
assert eddy.run("t", {"t": arrow}).types == table.types
assert duckdb.sql("select sym, n from \"table\" where price > 2").fetchall() == [("é", 7)]
long_texts = pl.DataFrame({"note": ["short", "a text of more than twelve bytes", None]})
assert eddy.run("exec note from t", {"t": long_texts}).tolist() == long_texts["note"].to_list()
assert eddy.run("exec sum(n) from t", {"t": pa.concat_tables([arrow] * 3)}) == 21
assert eddy.run("t", {"t": pa.RecordBatchReader.from_batches(arrow.schema, [])}).types == table.types

for values in (pa.array([True, None]), pa.array([1001, None], pa.timestamp("ns", "Asia/Tokyo")),
               pa.array([1001, None], pa.time64("ns")), pa.array([[1, None], []], pa.list_(pa.int32())),
               pa.array(["a", None]).dictionary_encode()):
    chunks = pa.chunked_array([values.slice(1), values])
    direct = pa.table(eddy.run("t", {"t": pa.table({"x": chunks})}))
    for rows in ({"x": chunks}, pa.table({"x": chunks}).to_pandas(types_mapper=pd.ArrowDtype)):
        assert pa.table(eddy.run("t", {"t": rows})) == direct, values.type

damaged = eddy.run("table(symbol(t.s) as sym, t.s as s)", {"t": {"s": ["a\udcff"]}})
assert damaged.to_pandas().values.tolist() == [["a\udcff", "a\udcff"]]
for notes in ["é", None, "a longer text"], [None], []:
    column = eddy.run("t", {"t": {"note": pa.array(notes, pa.string())}}).to_pandas()["note"]
    assert column.astype(object).where(column.notna(), None).tolist() == notes
