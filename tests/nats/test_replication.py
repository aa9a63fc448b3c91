"""haStreamTable against real NATS servers."""

import base64
import ctypes
import errno
import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pytest
from nats_cluster import Link, cluster_fixture, server_fixture, start_agent, until  # noqa: F401

TABLE = 'haStreamTable(2, table(1:0, `host`n`note, [SYMBOL, INT, STRING]), "ticks", 100000)\n'
HEADER = "host,n,note\n"


def rows_of(host, count):
    return host("sub", "ticks", "--from", 0, "--count", count, "--format", "csv", timeout=90).stdout.splitlines()[1:]


def rows(name, numbers):
    return [f"{name},{n},note {n}" for n in numbers]


def publish(host, name, numbers, *options, **expected):
    return host("pub", "ticks", *options, input=HEADER + "".join(row + "\n" for row in rows(name, numbers)), **expected)


def head(host):
    lines = map(json.loads, host("status", "--format", "jsonl").stdout.splitlines())
    return next(line["position"] for line in lines if (line["role"], line["name"]) == ("table", "ticks"))


def kill_persister(host):
    def running():
        lines = map(json.loads, host("status", "--format", "jsonl").stdout.splitlines())
        return [line["pid"] for line in lines if line.get("role") == "persister" and line.get("pid")]
    os.kill(until(running)[0], signal.SIGKILL)


class Feed(threading.Thread):
    """Publishes numbered rows until it is finished."""

    def __init__(self, host, name):
        super().__init__(daemon=True)
        self.label, self.count, self.going = name, 0, True
        self.process = host.spawn(host.program, "pub", "ticks", stdin=subprocess.PIPE)
        self.process.stdin.write(HEADER)
        self.start()

    def run(self):
        while self.going:
            self.process.stdin.writelines(row + "\n" for row in rows(self.label, range(self.count, self.count + 20)))
            self.process.stdin.flush()
            self.count += 20
            time.sleep(0.005)

    def finish(self):
        self.going = False
        self.join()
        errors = self.process.communicate(timeout=90)[1]
        assert self.process.returncode == 0, errors


def test_h28_rows_arrive_once_and_in_order_though_a_link_a_persister_and_the_leader_fail(cluster):
    links = [Link(port) for port in cluster.ports]
    hosts = {"a": cluster.host(), "b": cluster.host(",".join(link.url for link in links))}
    for host in hosts.values():
        start_agent(host, TABLE)
    assert cluster.stream("ticks")["config"]["num_replicas"] == 3
    feeds = [Feed(host, name) for name, host in hosts.items()]
    marks = 0

    def await_progress():
        nonlocal marks
        for host in hosts.values():
            publish(host, "mark", [marks], timeout=90)
            marks += 1

    await_progress()
    for link in links:
        link.cut = True
    sent = feeds[1].count
    until(lambda: feeds[1].count > sent + 1000)
    for link in links:
        link.cut = False
    await_progress()
    for host in hosts.values():
        kill_persister(host)
    await_progress()
    cluster.kill(cluster.leader("ticks"))
    await_progress()
    for feed in feeds:
        feed.finish()
    first, second = (rows_of(host, marks + sum(feed.count for feed in feeds)) for host in hosts.values())
    assert first == second
    for name, count in [("mark", marks)] + [(feed.label, feed.count) for feed in feeds]:
        assert [row for row in first if row.startswith(name + ",")] == rows(name, range(count))


def test_a_script_reads_its_own_rows_and_keys_hold_across_hosts(server):
    script = """haStreamTable(2, table(1:0, `id`levels, [INT, DOUBLE[]]), "books", 1000, `id)
        insert into books values({0}, [[1.5, {0}]])
        insert into books values(2, [[{0}.0]])
        select * from books"""
    assert server.host().run(script.format(1)).stdout == 'id,levels\n1,"[1.5,1]"\n2,[1]\n'
    assert server.host().run(script.format(3)).stdout == 'id,levels\n1,"[1.5,1]"\n2,[1]\n3,"[1.5,3]"\n'
    assert server.host().run(script.splitlines()[0] + "\nselect id from books").stdout.split() == ["id", "1", "2", "3"]


def test_repeats_gaps_and_foreign_messages_add_no_row(server):
    host = server.host()
    start_agent(host, TABLE)
    publish(host, "a", range(3))
    stored = server.request("$JS.API.STREAM.MSG.GET.EDDY_ticks", b'{"seq": 1}')["message"]
    for header in (b"7 0 0", b"7 0 0", b"7 9 0", b"7 2 0"):
        server.request("eddy.ticks.rows", base64.b64decode(stored["data"]), b"Eddy-Rows: %b\r\n" % header)
    server.request("eddy.ticks.rows", b"hello")
    publish(host, "a", [9])
    assert rows_of(host, 9) == rows("a", [0, 1, 2, 0, 1, 2, 1, 2, 9])


def test_a_rebooted_host_goes_on_from_its_log_and_a_long_batch_goes_in_pieces(server):
    host, other = server.host(), server.host()
    agent = start_agent(host, TABLE)
    publish(host, "a", range(100))
    agent.terminate()
    agent.wait()
    shutil.rmtree(host.namespace)
    other.run(TABLE + 'n = 0..99999\nticks.append!(table(take(`b, size(n)) as host, n, "note " + string(n) as note))')
    server.request("$JS.API.STREAM.PURGE.EDDY_ticks", b'{"seq": 2}')
    start_agent(host, TABLE)
    assert rows_of(host, 100100) == rows("a", range(100)) + rows("b", range(100000))


def test_publishers_are_told_while_the_servers_are_down_and_lose_no_row(server):
    host = server.host()
    start_agent(host, TABLE)
    server.kill(0)
    assert "ticks.outbox" in publish(host, "a", [0], "--timeout", 0.2, status=1).stderr
    server.start(0)
    publish(host, "a", [1])
    assert rows_of(host, 2) == rows("a", range(2))


def test_eddy_sync_returns_only_once_the_rows_have_come_back_from_the_servers(server, monkeypatch):
    host = server.host()
    if "-fsanitize" in (host.build / "compile_commands.json").read_text():
        pytest.skip("an interpreter cannot load a sanitized library")
    start_agent(host, 'haStreamTable(2, table(1:0, [`n], [LONG]), "ticks", 100000)')
    monkeypatch.setenv("EDDY_DIR", str(host.namespace))
    sdk, second = ctypes.CDLL(host.build / "sdk" / "libeddy.so", use_errno=True), 10 ** 9
    sdk.eddy_pub_open.restype = ctypes.c_void_p
    pub = ctypes.c_void_p(sdk.eddy_pub_open(b"ticks", None))
    assert pub.value

    def sync(timeout):
        return ctypes.get_errno() if sdk.eddy_sync(pub, ctypes.c_int64(timeout)) else 0

    server.servers[0].send_signal(signal.SIGSTOP)
    assert sdk.eddy_publish(pub, (ctypes.c_int64 * 3)(7, 8, 9), ctypes.c_size_t(3), ctypes.c_int64(second)) == 3
    assert sync(second // 5) == errno.EAGAIN and head(host) == 0
    server.servers[0].send_signal(signal.SIGCONT)
    assert sync(60 * second) == 0
    server.kill(0)
    assert head(host) == 3 and rows_of(host, 3) == ["7", "8", "9"] and sync(0) == 0
    sdk.eddy_pub_close(pub)


def test_a_host_that_stops_while_the_servers_are_down_reports_no_recovery(server):
    agent = start_agent(server.host(), TABLE)
    server.kill(0)
    assert any("replicated table 'ticks'" in line for line in agent.stdout)
    agent.terminate()
    assert "replicated again" not in agent.stdout.read()


def test_a_stream_that_was_made_anew_is_not_spliced_on(server):
    host = server.host()
    agent = start_agent(host, TABLE)
    publish(host, "a", range(2))
    server.request("$JS.API.STREAM.DELETE.EDDY_ticks")
    assert any("no longer has its message 1" in line for line in agent.stdout)


def test_a_row_too_large_for_a_message_is_refused_at_once(server):
    host = server.host()
    start_agent(host, TABLE)
    note = base64.b64encode(os.urandom(450000)).decode()
    assert "too large" in host("pub", "ticks", input=f"{HEADER}a,0,{note}\n", status=1).stderr
    wide = [f"a,{n},{note[:500000]}" for n in range(5)]
    host("pub", "ticks", input=HEADER + "\n".join(wide) + "\n")
    assert rows_of(host, 5) == wide


def test_other_columns_are_refused(server):
    server.host().run(TABLE)
    assert "holds [host SYMBOL, n INT" in server.host().run(TABLE.replace("INT", "LONG"), status=1).stderr


@pytest.mark.parametrize("script, message", [
    (TABLE, "$EDDY_NATS"),
    ('haStreamTable(2, table([1] as n), "t", 1000)', "must be empty"),
    ('haStreamTable(2, table(1:0, [`n], [INT]), "a.b", 1000)', "letters, digits"),
])
def test_a_wrong_call_is_refused(eddy, script, message):
    assert message in eddy.run(script, status=1, env={"EDDY_NATS": ""}).stderr
