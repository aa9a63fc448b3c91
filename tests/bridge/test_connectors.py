"""Kafka, MQTT and ZeroMQ: against librdkafka's mock cluster, mosquitto and ZeroMQ's own sockets, all on loopback."""

import json
import shutil
import socket
import subprocess

import pytest

from agent_rig import parse, wait_for
from bridge_rig import TICKS, here_fixture, make_certificates, needs, ticks  # noqa: F401
from brokers import Kafka, KafkaGate, Mosquitto, Zmq

COPY = 'enableTableShareAndPersistence(streamTable(1:0, `sym`n, [SYMBOL, LONG]), "copy")\n'


@pytest.fixture(params=["kafka", "mqtt"])
def broker(eddy, request):
    needs(eddy, request.param)
    made = Kafka() if request.param == "kafka" else Mosquitto(eddy)
    yield made
    made.close()


@pytest.fixture
def endpoint(eddy):
    needs(eddy, "zeromq")
    return f"ipc://{eddy.namespace}/socket"


def assert_all_arrive_in_order(here, end):
    """Duplicates may come, but no row before all the rows ahead of it."""
    wait_for(lambda: here.query("select max(n) from copy") == [[str(end - 1)]])
    assert [list(row) for row in dict.fromkeys(map(tuple, here.query("select * from copy")))] == ticks(0, end)


def test_local_flow_goes_on_while_a_broker_is_down_and_a_killed_bridge_loses_nothing(here, broker):
    here.run(f'{TICKS}{COPY}bridgeIn(copy, "{broker.address}")\nbridgeOut(ticks, "{broker.address}", name="out")')
    progress = 'select queueDepth, lastErrMsg != "" from getBridgeStat() where name == "out"'
    here.tick(0, 1000)
    assert_all_arrive_in_order(here, 1000)
    wait_for(lambda: here.query(progress)[0][0] == "0")
    broker.stop()
    here.tick(1000, 2000)
    assert here.read("ticks", 2000) == ticks(0, 2000)
    wait_for(lambda: here.query(progress) == [["1000", "true"]])
    broker.start()
    assert_all_arrive_in_order(here, 2000)

    here.query('dropBridge("out")')
    command = ["bridge", "out", "ticks", broker.address, "--name", "out", "--rows", 100, "--from", "new"]
    broker.stop()
    here.tick(2000, 3000)
    producer = here.background(*command)
    producer.kill()
    producer.wait()
    here.eddy("pub", "ticks", "--end", input="sym,n\n")
    producer = here.background(*command)
    broker.start()
    assert producer.wait(30) == 0
    assert_all_arrive_in_order(here, 3000)


@pytest.fixture(params=["kafka", "mqtt"])
def secured(eddy, request):
    """The address of a broker that wants TLS and a password, and what it says of each mistake."""
    needs(eddy, request.param)
    make_certificates(eddy.folder)
    eddy.env["SECRET"] = "hunter2"
    if request.param == "kafka":
        made = KafkaGate(eddy.folder, Kafka(), "eddy", "hunter2")
        yield (f"kafka://127.0.0.1:{made.port}/ticks?security.protocol=sasl_ssl&sasl.mechanism=PLAIN"
               "&sasl.username=eddy&sasl.password=env:SECRET&ssl.ca.location=own.pem"), "authentication"
    else:
        subprocess.run(["mosquitto_passwd", "-c", "-b", "passwords", "eddy", "hunter2"], cwd=eddy.folder, check=True)
        made = Mosquitto(eddy, "certfile own.pem\nkeyfile own.key\npassword_file passwords")
        yield f"mqtts://127.0.0.1:{made.port}/ticks?user=eddy&password=env:SECRET&ca=own.pem", "not authorized"
    made.close()


def test_rows_pass_a_broker_over_tls_and_a_wrong_certificate_or_password_is_named(here, secured):
    address, denial = secured
    here.run(f'{TICKS}{COPY}bridgeIn(copy, "{address}")')
    here.tick(0, 1000)
    untrusting = address.rpartition("&")[0]
    for wrong, cause in [(address.replace("own.pem", "other.pem"), "verif"), (untrusting, "verif"),
                         (address.replace("127.0.0.1", "127.1"), "verif"),
                         (address.replace("env:SECRET", "hunter3"), denial)]:
        bridge = here.eddy.spawn(here.eddy.program, "bridge", "out", "ticks", wrong)
        said = bridge.stderr.readline()
        if "cannot connect" in said:  # librdkafka gives the cause second
            said += bridge.stderr.readline()
        bridge.kill()
        bridge.wait()
        assert cause in said.lower() and "hunter" not in said
    assert here.head("copy") == 0
    here.background("bridge", "out", "ticks", address)
    assert_all_arrive_in_order(here, 1000)


def test_mqtt_messages_are_acknowledged_only_once_they_are_in_the_log(eddy, here):
    needs(eddy, "mqtt")
    broker = Mosquitto(eddy)
    here.run(TICKS + COPY)
    consumer = here.background("bridge", "in", "copy", broker.address, "-f", "csv")
    here.drain()
    here.eddy("pub", "ticks", "--end", input="sym,n\nA,0\n")
    eddy("bridge", "out", "ticks", broker.address, "-f", "csv")
    assert here.read("copy", 1) == ticks(0, 1)
    consumer.kill()
    consumer.wait()
    shutil.rmtree(eddy.namespace)
    here.run(TICKS + COPY)
    assert here.head("copy") == 0
    here.background("bridge", "in", "copy", broker.address, "-f", "csv")
    assert here.read("copy", 1) == ticks(0, 1)


def test_an_mqtt_message_carries_its_offset(eddy):
    needs(eddy, "mqtt")
    broker = Mosquitto(eddy)
    eddy("pub", "ticks", "--create", "--end", input="sym,n\nA,0\nB,1\n")
    with socket.create_connection(("127.0.0.1", broker.port), timeout=30) as peer, peer.makefile("rb") as packets:
        connect, subscribe = b"\x10\x0e\0\x04MQTT\x05\x02\0\0\0\0\x01x", b"\x82\x07\0\x01\0\0\x01#\0"
        for request in (connect, subscribe):
            peer.sendall(request)
            packets.read(packets.read(2)[1])
        eddy("bridge", "out", "ticks", broker.address, "--from", 1)
        assert packets.read(packets.read(2)[1]).endswith(b'eddy-offset\0\x011{"sym":"B","n":1}')


def test_zeromq_duplicates_carry_their_original_offsets(here, endpoint):
    here.run(f'{TICKS}bridgeOut(ticks, "zmq+{endpoint}?timeout=0.3")')
    here.tick(0, 50)
    seen = []
    for count in (20, 50):
        with Zmq(Zmq.REP, endpoint, binds=True) as peer:
            while not seen or seen[-1] != count - 1:
                offset, message = int(peer.frame()), json.loads(peer.frame())
                assert message == {"sym": "ABC"[offset % 3], "n": offset}
                seen.append(offset)
                peer.send(b"")
    assert len(seen) > 50 and list(dict.fromkeys(seen)) == list(range(50))


def test_zeromq_loses_nothing_when_its_receiver_is_killed(here, endpoint):
    here.run(f'{TICKS}{COPY}bridgeOut(ticks, "zmq+{endpoint}?timeout=0.3", "binary", rowsPerMessage=7)')
    for first in (0, 5000, 10000):
        here.tick(first, first + 5000)
        receiver = here.background("bridge", "in", "copy", f"zmq+{endpoint}", "--format", "binary")
        wait_for(lambda: here.head("copy") > first)
        if first < 10000:
            receiver.kill()
            receiver.wait()
    assert_all_arrive_in_order(here, 15000)


def test_a_message_that_cannot_be_parsed_goes_whole_to_the_rejects(here, endpoint):
    here.run(f'{COPY}bridgeIn(copy, "zmq+{endpoint}", name="feed")')
    bad = [b'[{"sym": "X", "n": 1}, {"sym": "X", "n": "many"}]', b"\xff\x00", b'{"sym": "X", "m": 1}']
    with Zmq(Zmq.REQ, endpoint, binds=False) as peer:
        for message in [b'{"sym": "A", "n": 0}', *bad, b'{\n "n": 1,\n "sym": "B",\n "extra": []\n}']:
            peer.send(message)
            assert peer.frame() == b"ok"
    assert here.query("select * from copy") == ticks(0, 2)
    rejects = here.query("select message, reason from feed_rejects")
    assert [bytes.fromhex(row[0][2:]) if row[0].startswith("\\x") else row[0].encode() for row in rejects] == bad
    assert "row 2: column 'n'" in rejects[0][1]


def test_a_script_ends_only_once_its_rows_are_sent(eddy, endpoint):
    script = eddy.write("push.dos", f'{TICKS}bridgeOut(ticks, "zmq+{endpoint}?socket=push", "csv")\n'
                        'insert into ticks values(["A", "x,y"], [1, NULL])')
    run = eddy.spawn(eddy.program, "run", script, stdout=subprocess.DEVNULL)
    with Zmq(Zmq.PULL, endpoint, binds=True) as peer:
        assert [peer.frame(), peer.frame()] == [b"A,1", b'"x,y",']
    assert run.wait(30) == 0


@pytest.mark.parametrize("form", ["csv", "binary"])
def test_a_message_has_as_many_waiting_rows_as_it_may(eddy, endpoint, form):
    eddy("pub", "ticks", "--create", "--end", input="n\n" + "1\n" * 1700)
    with Zmq(Zmq.PULL, endpoint, binds=True) as peer:
        eddy("bridge", "out", "ticks", f"zmq+{endpoint}?socket=push", "-f", form, "--rows", 700)
        messages = [peer.frame() for _ in range(3)]
    counts = [len(bytes_.split()) if form == "csv" else int.from_bytes(bytes_[32:36], "little") for bytes_ in messages]
    assert counts == [700, 700, 300]


def test_a_zeromq_subscriber_takes_the_rows_of_its_topic(here, endpoint):
    here.run(f'{TICKS}{COPY}bridgeOut(ticks, "zmq+{endpoint}?socket=pub&topic=md.ticks")\n'
             f'bridgeIn(copy, "zmq+{endpoint}?socket=sub&topic=md.")')
    wait_for(lambda: here.tick(0, 1) or here.head("copy") > 0)  # rows sent before it has joined are lost to it
    assert here.read("copy", 1) == ticks(0, 1)


@pytest.mark.parametrize("feature, address, cause", [
    ("kafka", "kafak://PLACE/t", "did you mean 'kafka'"),
    ("kafka", "kafka://PLACE", "HOST:PORT/TOPIC"),
    ("kafka", "kafka://PLACE/t?enable.idempotence=false", "cannot be changed"),
    ("kafka", "kafka://PLACE/t?colour=secret", "colour"),
    ("mqtt", "mqtt://PLACE/t?pasword=secret", "no option 'pasword'"),
    ("mqtt", "mqtt://PLACE/a/#", "wildcard"),
    ("zeromq", "zmq+ipc://socket?socket=pull", "cannot be 'pull'"),
])
def test_a_wrong_address_is_refused_without_showing_its_secrets(eddy, feature, address, cause):
    needs(eddy, feature)
    eddy("pub", "ticks", "--create", input="n\n1\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = address.replace("PLACE", f"127.0.0.1:{silent.getsockname()[1]}")
        done = eddy("bridge", "out", "ticks", address, status=1)
    assert cause in done.stderr and "secret" not in done.stderr and parse(done.stdout) == []
