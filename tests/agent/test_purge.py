"""Which rows a purged table keeps, and how they reach handlers, when they are more than its ring holds."""

import random

import pytest
from agent_rig import parse

EMPTY = "streamTable(1:0, `time`n, [TIMESTAMP, LONG])"
EXTENT = "select count(*), min(n), max(n) from ticks\n"


def by_time(table, interval, retention):
    return f"""enableTableShareAndCachePurge({table}, "ticks", cachePurgeTimeColumn=`time,
        cachePurgeInterval={interval}, cacheRetentionTime={retention})\n"""


def append(first, end):
    return f"ticks.append!(table(timestamp({first}..{end - 1}) as time, long({first}..{end - 1}) as n))\n"


def extents(eddy, script):
    return [list(map(int, row)) for row in parse(eddy.run(script).stdout) if row[0].isdigit()]


@pytest.mark.parametrize("interval, retention", [(300000, 200000), (100000, 500), (900, 300)])
def test_a_purge_by_time_keeps_exactly_the_rows_of_the_rule(eddy, interval, retention):
    draw = random.Random(interval)
    script, expected, first, end = by_time(EMPTY, interval, retention), [], 0, 0
    for size in [200000, 66560] + [draw.choice([1, 700, 40000, 150000]) for _ in range(12)]:
        script += append(end, end + size) + EXTENT
        end += size
        first = end - 1 - retention if end - 1 - first >= interval else first
        expected.append([end - first, first, end - 1])
    assert extents(eddy, script) == expected


def test_a_purged_offset_is_refused_and_names_the_oldest(eddy):
    script = by_time(EMPTY, 150000, 100000) + append(0, 200000)
    said = eddy.run(script + 'subscribeTable(tableName="ticks", offset=5, handler=print)', status=1).stderr
    assert "the oldest row left is 99999" in said


def test_a_keyed_table_remembers_the_keys_of_all_unpurged_rows(eddy):
    script = by_time("keyedStreamTable(`n, 1:0, `time`n, [TIMESTAMP, LONG])", 150000, 100000) + append(0, 200000)
    script += "insert into ticks values(timestamp([200000, 200000]), [7, 100000])\n"
    assert extents(eddy, script + EXTENT) == [[100002, 7, 199999]]


@pytest.mark.parametrize("size", ["", ", 0"])
@pytest.mark.parametrize("make", [f'enableTableShareAndCachePurge({EMPTY}, "ticks"%s)',
                                  f"share {EMPTY} as ticks\nenableTableCachePurge(ticks%s)",
                                  f'enableTableShareAndCachePurge({EMPTY}, "ticks", 1000)\n'
                                  "enableTableCachePurge(ticks%s)"])
def test_no_cache_size_keeps_all_rows(eddy, make, size):
    assert extents(eddy, make % size + "\n" + append(0, 200000) + EXTENT) == [[200000, 0, 199999]]


@pytest.mark.parametrize("rows, columns, length", [(100000, 4, 100), (1000, 1, 4000)])
def test_the_heap_holds_the_spans_of_the_cached_rows(eddy, rows, columns, length):
    texts = "".join(f', take("{"x" * length}", 500) as text{i}' for i in range(columns))
    (_, oldest, newest), = extents(eddy, f"""
        batch = table(1..500 as n{texts})
        enableTableShareAndCachePurge(streamTable(select * from batch where n < 0), "ticks", {rows})
        for (first in 0:{3 * rows // 500}) ticks.append!(table(500 * first + 0..499 as n{texts}))
    """ + EXTENT)
    assert newest == 3 * rows - 1 and oldest <= 2 * rows


def test_a_batch_larger_than_a_ring_only_table_is_one_message(eddy):
    script = f"""
        enableTableShareAndCachePurge({EMPTY}, "ticks", 1000)
        share {EMPTY} as copies
        share table(1:0, [`rows], [INT]) as direct
        share table(1:0, [`rows], [INT]) as copied
        def note(mutable sizes, msg) {{ sizes.append!(table([size(msg)] as rows)) }}
        subscribeTable(tableName="ticks", actionName="a", handler=note{{direct}}, msgAsTable=true)
        subscribeTable(tableName="ticks", actionName="b", handler=copies)
        subscribeTable(tableName="copies", actionName="c", handler=note{{copied}}, msgAsTable=true)
    """
    sizes = [3, 10000, 2049, 2560, 1, 30000]
    script += "".join(append(0, size) for size in sizes)
    assert extents(eddy, script + "direct\ncopied") == [[size] for size in sizes] * 2


def test_a_time_trigger_needs_no_batch_size(eddy):
    assert extents(eddy, f"""
        share {EMPTY} as ticks
        share table(1:0, [`rows], [INT]) as calls
        def note(msg) {{ insert into calls values(size(msg)) }}
        subscribeTable(tableName="ticks", handler=note, msgAsTable=true, throttle=0.01, timeTrigger=true)
        {append(0, 3)}{append(0, 2)}
        for (i in 1..500) {{ if (size(calls) < 5) sleep(20) }}
        select rows from calls where rows > 0
        select min(rows) from calls
    """) == [[3], [2], [0]]
