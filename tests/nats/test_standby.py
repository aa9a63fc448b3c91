"""A pipeline with a raftGroup moves between hosts, and its output stays that of an undisturbed run."""

import base64
import csv
import itertools
import json
import os
import random
import signal
import subprocess
import threading

import pytest
from nats_cluster import Link, cluster_fixture, server_fixture, until  # noqa: F401

TABLES = """
{make}(1, table(1:0, `time`sym`price, [TIMESTAMP, SYMBOL, DOUBLE]), "trades", 100000)
{make}(1, table(1:0, `time`sym`bid, [TIMESTAMP, SYMBOL, DOUBLE]), "quotes", 100000)
{make}(1, table(1:0, `sym`time`total`note, [SYMBOL, TIMESTAMP, DOUBLE, STRING]), "result", 100000)
setStreamTableFilterColumn(trades, `sym)
setStreamTableFilterColumn(quotes, `sym)
"""

CHAIN = TABLES + """
bars = table(1:0, `time`sym`close, [TIMESTAMP, SYMBOL, DOUBLE])
total = createReactiveStateEngine(name="total", metrics=<[time, cumsum(gap) + ema(gap, 3), string(gap)]>,
    dummyTable=table(1:0, `time`sym`gap, [TIMESTAMP, SYMBOL, DOUBLE]), outputTable=result, keyColumn=`sym)
join = createAsofJoinEngine(name="join", leftTable=bars, rightTable=quotes, outputTable=total, metrics=<close - bid>,
    matchingColumn=`sym, timeColumn=`time)
bar = createTimeSeriesEngine(name="bar", windowSize=10, step=10, metrics=<last(price)>, dummyTable=trades,
    outputTable=getLeftStream(join), timeColumn=`time, keyColumn=`sym)
subscribeTable(tableName="trades", actionName="bar", handler=bar, raftGroup=1, partitions={partitions})
subscribeTable(tableName="quotes", actionName="right", handler=getRightStream(join), raftGroup=1,
    partitions={partitions})
insert into result values("script", 0, 0, "once")
"""

LOCALLY = "def local(group, rows, name, size) { share(streamTable(rows), name) }\n"


class Host:
    """An agent and all its processes, which are one process group."""

    def __init__(self, cluster, script, urls=None):
        self.eddy = cluster.host(urls)
        self.script = self.eddy.write("pipeline.dos", script)
        self.log = self.eddy.folder / "agent.log"
        self.agent = None

    def start(self):
        with self.log.open("a") as log:
            self.agent = self.eddy.spawn(self.eddy.program, "agent", self.script, stderr=log, start_new_session=True)
        assert "ready" in self.agent.stdout.readline(), self.log.read_text()
        return self

    def signal(self, number):
        os.killpg(self.agent.pid, number)

    def status(self, role):
        lines = map(json.loads, self.eddy("status", "--format", "jsonl").stdout.splitlines())
        return [line for line in lines if line["role"] == role and line["pid"]]

    def partitions(self):
        return {line["name"] for line in self.status("subscriber") if line["name"].endswith("/bar")}

    def rows(self, table):
        return next(int(row[2]) for row in csv.reader(self.eddy("ls", "-f", "csv").stdout.splitlines())
                    if row[0] == table)


class Load:
    """A third host, which publishes until it is told to stop and then knows what the output must be."""

    def __init__(self, cluster):
        self.host = Host(cluster, TABLES.format(make="haStreamTable")).start()
        self.lines = {"trades": ["time,sym,price\n"], "quotes": ["time,sym,bid\n"]}
        eddy = self.host.eddy
        self.feeds = {table: eddy.spawn(eddy.program, "pub", table, stdin=subprocess.PIPE, bufsize=1)
                      for table in self.lines}
        self.is_over = threading.Event()
        self.thread = threading.Thread(target=self.publish, daemon=True)
        self.thread.start()

    def publish(self):
        draw, now = random.Random(2), itertools.count(1700000000000)
        for table, feed in self.feeds.items():
            feed.stdin.write(self.lines[table][0])
        while not self.is_over.wait(0.002):
            table = draw.choice(list(self.feeds))
            batch = [f"{next(now)},S{draw.randrange(9)},{draw.randrange(1000) / 8}\n"
                     for _ in range(draw.randrange(1, 12))]
            self.lines[table] += batch
            self.feeds[table].stdin.write("".join(batch))

    def await_output(self):
        before = self.host.rows("result")
        until(lambda: self.host.rows("result") > before + 50)

    def check(self, script):
        self.is_over.set()
        self.thread.join()
        eddy, loads = self.host.eddy, ""
        for table, feed in self.feeds.items():
            feed.stdin.close()
            assert feed.wait(90) == 0
            eddy.write(f"{table}.csv", "".join(self.lines[table]))
            loads += f'{table}.append!(loadText("{table}.csv", schema=select name, typeString as type from ' \
                     f'schema({table}).colDefs))\n'
        expected = eddy.run(LOCALLY + script.replace("haStreamTable", "local") + loads + "result").stdout.splitlines()
        found = eddy("sub", "result", "--from", 0, "--count", len(expected) - 1, "--timeout", 50).stdout.splitlines()

        def key(line):
            return line.split(",")[0]
        assert sorted(found, key=key) == sorted(expected, key=key)
        assert self.host.rows("result") == len(expected) - 1


@pytest.fixture
def hosts():
    """Kills what a test has left stopped or running."""
    started = []
    yield started
    for host in started:
        try:
            host.signal(signal.SIGKILL)
        except (ProcessLookupError, AttributeError):
            pass


def test_a_standby_takes_over_from_a_dead_or_a_paused_host(cluster, hosts):
    script = CHAIN.format(make="haStreamTable", partitions=1)
    hosts += [Host(cluster, script), Host(cluster, script)]
    first, second = (host.start() for host in hosts)
    assert [line["state"] for line in second.status("worker")] == ["standby"] and not second.partitions()
    load = Load(cluster)
    hosts.append(load.host)
    load.await_output()

    first.signal(signal.SIGKILL)
    until(second.partitions)
    load.await_output()

    first.start()
    second.signal(signal.SIGSTOP)
    until(first.partitions)
    second.signal(signal.SIGCONT)
    until(lambda: "another host has taken the lease" in second.log.read_text())
    load.await_output()
    load.check(script)


@pytest.mark.skipif("EDDY_KILLS" not in os.environ, reason="an election takes the servers several seconds")
def test_servers_and_hosts_are_killed_in_turn(cluster, hosts):
    script = CHAIN.format(make="haStreamTable", partitions=1)
    hosts += [Host(cluster, script), Host(cluster, script)]
    pair = [host.start() for host in hosts]
    load = Load(cluster)
    hosts.append(load.host)
    for _ in range(max(int(os.environ["EDDY_KILLS"]) // 100, 1)):
        load.await_output()
        leader = cluster.leader("result")
        cluster.kill(leader)
        [active] = until(lambda: [host for host in pair if host.partitions()])[:1]
        active.signal(signal.SIGKILL)
        load.await_output()
        cluster.start(leader)
        until(lambda: [peer["current"] for peer in cluster.stream("result").get("cluster", {}).get("replicas", [])]
              == [True, True])
        active.start()
    load.check(script)


def test_a_host_whose_links_are_cut_is_fenced_out(cluster, hosts):
    script, links = CHAIN.format(make="haStreamTable", partitions=1), [Link(port) for port in cluster.ports]
    hosts += [Host(cluster, script, ",".join(link.url for link in links)), Host(cluster, script)]
    first, second = (host.start() for host in hosts)
    load = Load(cluster)
    hosts.append(load.host)
    load.await_output()
    for link in links:
        link.cut = True
    until(second.partitions)
    for link in links:
        link.cut = False
    until(lambda: "another host has taken the lease" in first.log.read_text())
    load.await_output()
    load.check(script)


def test_hosts_share_the_partitions_and_take_over_those_of_a_dead_one(server, hosts):
    script = CHAIN.format(make="haStreamTable", partitions=4)
    hosts += [Host(server, script), Host(server, script)]
    first, second = hosts
    first.start()
    assert len(first.partitions()) == 4
    load = Load(server)
    hosts.append(load.host)
    load.await_output()
    second.start()
    until(lambda: len(first.partitions()) == len(second.partitions()) == 2)
    load.await_output()
    first.signal(signal.SIGKILL)
    until(lambda: len(second.partitions()) == 4)
    load.await_output()
    load.check(script)


def lease_stream(server):
    [stream] = [name for name in server.request("$JS.API.STREAM.NAMES")["streams"] if "PIPELINE" in name]
    return stream


def names_a_snapshot(server, stream):
    last = server.request(f"$JS.API.STREAM.MSG.GET.{stream}", b'{"last_by_subj": "eddy-pipeline.>"}')["message"]
    return any(base64.b64decode(last["data"])[32:40])


def states(host):
    return [line["state"] for line in host.status("worker")]


@pytest.mark.parametrize("loss", ["DELETE", "PURGE"])
def test_a_holder_fills_a_lost_stream_again_and_a_standby_takes_over_from_that(server, hosts, loss):
    script = CHAIN.format(make="haStreamTable", partitions=1)
    hosts += [Host(server, script), Host(server, script)]
    first, second = (host.start() for host in hosts)
    load = Load(server)
    hosts.append(load.host)
    load.await_output()
    stream = lease_stream(server)
    server.request(f"$JS.API.STREAM.{loss}.{stream}")
    until(lambda: "is filling it again" in first.log.read_text())
    until(lambda: names_a_snapshot(server, stream))
    first.signal(signal.SIGKILL)
    until(second.partitions)
    load.await_output()
    load.check(script)


def test_a_standby_that_has_no_state_to_take_over_is_stalled(server, hosts):
    hosts += [Host(server, CHAIN.format(make="haStreamTable", partitions=1)) for _ in range(2)]
    first, second = (host.start() for host in hosts)
    stream = lease_stream(server)
    first.signal(signal.SIGSTOP)
    server.request(f"$JS.API.STREAM.DELETE.{stream}")
    until(lambda: states(second) == ["stalled"])
    assert f"waits for the stream {stream}" in second.log.read_text() and not second.partitions()
    first.signal(signal.SIGCONT)
    until(lambda: states(second) == ["standby"])
    server.kill(0)
    until(lambda: states(first) == ["stalled"])
    server.start(0)
    until(lambda: "stalled" not in states(first) + states(second))


def test_a_standby_follows_a_pipeline_that_has_begun_again_in_an_earlier_term(server, hosts):
    hosts += [Host(server, CHAIN.format(make="haStreamTable", partitions=1)) for _ in range(2)]
    first, second = (host.start() for host in hosts)
    first.signal(signal.SIGTERM)
    first.agent.wait()
    until(second.partitions)
    first.start()
    second.signal(signal.SIGKILL)
    second.agent.wait()
    server.request(f"$JS.API.STREAM.DELETE.{lease_stream(server)}")
    until(lambda: states(first) == ["stalled"])
    second.start()
    until(lambda: states(first) == ["standby"])
    second.signal(signal.SIGKILL)
    until(first.partitions)


def test_a_host_with_another_number_of_partitions_is_refused(server, hosts):
    hosts += [Host(server, CHAIN.format(make="haStreamTable", partitions=count)) for count in (2, 1)]
    hosts[0].start()
    assert "hold this pipeline with partitions=2" in hosts[1].eddy("agent", hosts[1].script, status=1).stderr


def test_a_replicated_pipeline_reads_only_replicated_tables(server):
    eddy = server.host()
    script = eddy.write("mixed.dos", CHAIN.format(make="haStreamTable", partitions=1) + """
        share streamTable(1:0, [`n], [INT]) as own
        subscribeTable(tableName="own", actionName="show", handler=print)
    """)
    assert "subscription 'show' reads table 'own', which is not replicated" in eddy("agent", script, status=1).stderr


def state(name, key, output):
    """An engine whose rows in and out are two symbols and a number."""
    metrics = "cumsum(x)" if key == "`b`a" else f"[{'a' if key == '`b' else 'b'}, cumsum(x)]"
    return f'{name} = createReactiveStateEngine("{name}", <{metrics}>, rows, {output}, {key})\n'


def partitioned(handler, table="rows"):
    return f'subscribeTable(tableName="{table}", actionName="{table}", handler={handler}, raftGroup=1, partitions=2)\n'


KEYED = """
haStreamTable(1, table(1:0, `a`b`x, [SYMBOL, SYMBOL, DOUBLE]), "rows", 1000)
haStreamTable(1, table(1:0, `a`b`x, [SYMBOL, SYMBOL, DOUBLE]), "others", 1000)
setStreamTableFilterColumn(rows, `a)
setStreamTableFilterColumn(others, `b)
out = table(1:0, `a`b`x, [SYMBOL, SYMBOL, DOUBLE])
"""
JOIN = 'e = createLookupJoinEngine("e", rows, others, out, <rows.x>, {})\n' + partitioned("getLeftStream(e)") + \
    partitioned("getRightStream(e)", "others")
EQUI = """
pairs = table(1:0, `t`a`n, [TIME, SYMBOL, INT])
haStreamTable(1, pairs.copy(), "lefts", 1000)
haStreamTable(1, pairs.copy(), "rights", 1000)
setStreamTableFilterColumn(lefts, `t)
setStreamTableFilterColumn(rights, `t)
e = createReactiveStateEngine("e", <cumsum(n)>, pairs, table(1:0, `key`total, [LONG, LONG]), {})
j = createEquiJoinEngine("j", lefts, rights, e, <lefts.n>, `a, `t)
""" + partitioned("getLeftStream(j)", "lefts") + partitioned("getRightStream(j)", "rights")
ROUTE = 'r = streamFilter("r", rows, dict(`condition`handler, (<x > 0>, e)))\n' + partitioned("r")


@pytest.mark.parametrize("script, cause", [
    (state("e", "`b", "out") + partitioned("e"), "does not compute each value"),
    ('e = createReactiveStateEngine("e", <[a, b, cumsum(x)]>, rows, out)\n' + partitioned("e"), "does not compute"),
    ('e = createCrossSectionalEngine(name="e", dummyTable=rows, keyColumn=`a)\n' + partitioned("e"), "does not"),
    (state("e", "`a", "out") + state("first", "`b`a", "e") + partitioned("first"), "does not compute each value"),
    (state("e", "`b", "out") + ROUTE, "does not compute each value"),
    (state("e", "`a", "out") + partitioned('def(m) { getStreamEngine("e").append!(m) }'), "may be fed by a function"),
    ('e = createTimeSeriesEngine("e", 7, 7, <sum(x)>, rows, table(1:0, `t`a`x, [TIMESTAMP, SYMBOL, DOUBLE]), , true, '
     '`a)\n' + partitioned("e"), "starts its windows from its first row"),
    (JOIN.format("`a`b"), "also gets rows partitioned by another key"),
    (JOIN.format("(`a`b, `b`a)"), None),
    (state("e", "`b", "out") + state("first", "`b`a", "e") + ROUTE.replace(", e)", ", first)"), None),
    (EQUI.format("`n"), "does not compute each value"),
    (EQUI.format("`t"), None),
], ids=["other key", "no key", "cross", "moved key", "routed", "function", "grid", "join", "good join", "good chain",
        "time", "good time"])
def test_partitions_need_engines_that_are_keyed_by_their_column(server, hosts, script, cause):
    hosts.append(host := Host(server, KEYED + script))
    if cause:
        assert f"but engine 'e' {cause}" in host.eddy("agent", host.script, status=1).stderr
    else:
        assert len(host.start().status("subscriber")) >= 2
