"""Remote subscription between real agents on loopback."""

import getpass
import os
import shutil
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from agent_rig import parse, wait_for
from bridge_rig import TICKS, Link, here_fixture, make_certificates, needs, there_fixture, ticks  # noqa: F401

TOKEN = "0123456789abcdef0123"
COLLECT = "got = table(1:0, `sym`n, [SYMBOL, LONG])\n"


def subscribe(eddy, there, arguments, after="got", **options):
    return eddy.run(f'{COLLECT}server = xdb("127.0.0.1", {there.port})\n'
                    f'topic = subscribeTable(server, "ticks", "a", {arguments})\n{after}\n', **options)


def test_an_agent_listens_only_when_told_to(here):
    here.run(TICKS)
    sockets = {os.readlink(fd) for fd in Path(f"/proc/{here.agent.pid}/fd").iterdir()}
    inodes = {line.split()[9] for line in Path("/proc/net/tcp").read_text().splitlines()[1:]}
    assert not sockets & {f"socket:[{inode}]" for inode in inodes}


def test_a_script_reads_a_remote_table_as_a_local_one(eddy, there):
    there.listen()
    there.tick(0, 6)
    there.tick(6, 10)
    assert parse(subscribe(eddy, there, "offset=4, handler=got").stdout) == ticks(4, 10)
    assert parse(subscribe(eddy, there, "handler=got").stdout) == []
    for given, wanted in [("`B`Z", "B"), ('"B":"D"', "BC"), ("(1, 0)", "ABC"),
                          ("def(t) { return select * from t where sym == `A }", "A")]:
        got = parse(subscribe(eddy, there, f"offset=-3, handler=got, filter={given}").stdout)
        assert got == [row for row in ticks(0, 10) if row[0] in wanted]
    handler = "def(mutable t, rows, id) { t.tableInsert(string(rows.size()), id) }{got}"
    ids = subscribe(eddy, there, f"offset=2, handler={handler}, msgAsTable=true, handlerNeedMsgId=true, filter=`A`B")
    assert parse(ids.stdout) == [["2", "4"], ["3", "9"]]
    assert "no offset 11" in subscribe(eddy, there, "offset=11, handler=got", status=1).stderr
    assert "no table 'tick'" in eddy("mirror", there.address, "tick", status=1).stderr


def test_a_saved_offset_is_the_sources(eddy, there):
    there.listen()
    script = eddy.write("saved.dos", f"""{COLLECT}server = xdb("127.0.0.1", {there.port})
        topic = subscribeTable(server, "ticks", "a", offset=-2, handler=got, persistOffset=true)
        select first(n), last(n), count(*), getTopicProcessedOffset(topic) as saved from got""")
    for first, end in [(0, 5), (5, 8)]:
        there.tick(first, end)
        done = eddy("run", "--format", "csv", "--data", "kept", script)
        assert parse(done.stdout) == [[str(n) for n in (first, end - 1, end - first, end - 1)]]


def test_a_pipeline_gets_each_row_once_when_either_agent_is_killed(here, there):
    there.listen()
    there.tick(0, 100)
    script = f"""
    enableTableShareAndPersistence(streamTable(1:0, `sym`n, [SYMBOL, LONG]), "copy")
    subscribeTable(xdb("127.0.0.1", {there.port}), "ticks", "copy", offset=0, handler=copy, filter=`A`B, reconnect=true)
    """

    def check(end):
        wanted = [row for row in ticks(0, end) if row[0] != "C"]
        assert here.read("copy", len(wanted)) == wanted
        assert here.head("copy") == len(wanted)

    here.run(script)
    check(100)
    assert here.query("select publisher, cumMsgCount from getStreamingStat().subConns") == [[there.address, "67"]]
    assert there.query("select tables from getStreamingStat().pubConns") == [["ticks"]]
    there.crash()
    there.tick(100, 200)
    here.kill("worker")
    there.listen()
    check(200)
    there.tick(200, 20000)
    here.crash()
    here.run(script)
    check(20000)
    there.drain()
    shutil.rmtree(there.eddy.namespace)
    there.listen()
    there.tick(20000, 20100)
    check(20100)


def test_a_subscription_outlives_its_link_unless_told_not_to(here, there):
    there.listen()
    here.run("".join(f'share streamTable(1:0, `sym`n, [SYMBOL, LONG]) as {name}\n'
                     f'subscribeTable(xdb("127.0.0.1", {there.port}), "ticks", "{name}", handler={name}{option})\n'
                     for name, option in [("again", ""), ("once", ", reconnect=false")]))
    links = "select state, cumMsgCount, cumMsgLatency, lastMsgLatency from getStreamingStat().subConns"
    assert here.query(links) == [["running", "0", "", ""]] * 2
    began = time.time_ns()
    there.tick(0, 5)
    wait_for(lambda: [row[1] for row in here.query(links)] == ["5", "5"])
    assert all(0 < float(latency) < time.time_ns() - began for row in here.query(links) for latency in row[2:])
    there.crash()
    there.listen()
    there.tick(5, 8)
    wait_for(lambda: [row[:2] for row in here.query(links)] == [["running", "8"], ["stopped", "5"]])
    assert "has stopped: reconnect is false" in here.said()


@pytest.mark.parametrize("wanted", ["ABC", "AC"])
def test_a_mirror_goes_on_at_the_next_row_after_a_cut_link_and_a_kill(here, there, wanted):
    there.listen()
    here.start()
    for first in range(0, 60000, 15000):
        there.tick(first, first + 15000)
    rows = [row for row in ticks(0, 60100) if row[0] in wanted]
    with Link(there.port, allowance=300001) as link:
        command = ["mirror", link.address, "ticks", "--persist", *(["--filter", "A, C"] if wanted == "AC" else [])]
        mirror = here.background(*command)
        wait_for(lambda: link.cuts > 0)
        mirror.kill()
        mirror.wait()
        mirror = here.background(*command)
        there.tick(60000, 60100)
        assert here.read("ticks", len(rows)) == rows
        there.eddy("pub", "ticks", "--end", input="sym,n\n")
        assert mirror.wait(30) == 0
    assert here.head("ticks") == len(rows)


def test_a_filter_is_applied_at_the_source(here, there):
    there.listen()
    there.tick(0, 30000)
    there.eddy("pub", "ticks", "--end", input="sym,n\nZ,1\n")
    with Link(there.port, allowance=1 << 30) as link:
        here.eddy("mirror", link.address, "ticks", "--filter", "Z")
    assert here.read("ticks", 1) == [["Z", "1"]]
    assert link.carried < 30000


def test_a_stopped_or_broken_peer_delays_nobody(here, there):
    there.listen('enableTableShareAndCachePurge(streamTable(1:0, `n`text, [INT, STRING]), "wide", 1000)')
    stopped = here.background("mirror", there.address, "wide", "--as", "stopped")
    stopped.send_signal(signal.SIGSTOP)
    source = ("127.0.0.1", there.port)
    with socket.create_connection(source), socket.create_connection(source) as bad:
        bad.sendall(struct.pack("<II", 1, 1 << 30))
        assert b"the limit is 4096" in bad.recv(4096)
        there.eddy("pub", "wide", "--timeout", 20, "--end", input="n,text\n" + f"1,{'y' * 200}\n" * 200000)
        here.eddy("mirror", there.address, "wide", "--as", "late", "--from", 199999)
    assert here.head("late") == 1
    stopped.send_signal(signal.SIGCONT)
    assert stopped.wait(30) == 1
    assert "no longer keeps" in stopped.stderr.read()


@pytest.fixture
def secured(there):
    needs(there.eddy, "tls")
    make_certificates(there.eddy.folder)
    there.eddy.write("tokens", f"# who\r\n{getpass.getuser()} {TOKEN}\r\nnobody {TOKEN}x\n")
    (there.eddy.folder / "tokens").chmod(0o600)
    there.listen(TICKS, "--cert", "own.pem", "--key", "own.key", "--tokens", "tokens")
    there.tick(0, 30000)
    return there


def test_tls_and_a_token_let_only_their_user_in(eddy, here, secured):
    def refusal(*args, token=TOKEN, address=secured.address):
        return eddy("mirror", address, "ticks", *args, env={"EDDY_TOKEN": token}, status=1).stderr

    trusting = ("--ca", "there/own.pem")
    assert "TLS" in refusal()
    assert "not trusted" in refusal("--ca", "there/other.pem")
    assert "not trusted" in refusal(*trusting, address=f"127.1:{secured.port}")
    assert "needs a token" in refusal(*trusting, token="")
    assert "is wrong" in refusal(*trusting, token=TOKEN[:-1])
    assert "is wrong" in refusal(*trusting, "--user", "nobody")
    assert "user 'nobody' lacks TABLE_READ" in refusal(*trusting, token=TOKEN + "x")
    done = eddy.run(f'{COLLECT}server = xdb("127.0.0.1", {secured.port}, "{getpass.getuser()}", "{TOKEN}", '
                    '"there/own.pem")\nsubscribeTable(server, "ticks", offset=0, handler=got)\ngot')
    assert parse(done.stdout) == ticks(0, 30000)


def test_listening_beyond_loopback_needs_tls_and_private_tokens(eddy):
    with socket.create_server(("127.0.0.1", 0)) as taken:  # so that nothing could listen even without the check
        everywhere = f"0.0.0.0:{taken.getsockname()[1]}"
        assert "needs TLS and tokens" in eddy("agent", "--listen", everywhere, status=1).stderr
    tokens = eddy.folder / eddy.write("tokens", "someone short\n")
    tokens.chmod(0o644)
    assert "chmod 600" in eddy("agent", "--listen", 0, "--tokens", "tokens", status=1).stderr
    tokens.chmod(0o600)
    assert "line 1" in eddy("agent", "--listen", 0, "--tokens", "tokens", status=1).stderr
