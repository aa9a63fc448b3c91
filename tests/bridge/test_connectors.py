"""Kafka, MQTT and ZeroMQ: against librdkafka's mock cluster, mosquitto and ZeroMQ's own sockets, all on loopback."""

import ctypes
import json
import shutil
import socket
import subprocess

import pytest

from agent_rig import parse, wait_for
from bridge_rig import TICKS, free_port, here_fixture, needs, ticks  # noqa: F401

COPY = 'enableTableShareAndPersistence(streamTable(1:0, `sym`n, [SYMBOL, LONG]), "copy")\n'
POINTER = ctypes.c_void_p


def call(function, *args, gives=POINTER):
    function.restype = gives
    result = function(*args)
    return POINTER(result) if gives is POINTER else result


class Kafka:
    def __init__(self):
        self.library = ctypes.CDLL("librdkafka.so.1")
        settings = call(self.library.rd_kafka_conf_new)
        self.library.rd_kafka_conf_set_log_cb(settings, None)
        self.client = call(self.library.rd_kafka_new, 0, settings, None, ctypes.c_size_t(0))
        self.cluster = call(self.library.rd_kafka_mock_cluster_new, self.client, 1)
        self.library.rd_kafka_mock_topic_create(self.cluster, b"ticks", 2, 1)
        servers = call(self.library.rd_kafka_mock_cluster_bootstraps, self.cluster, gives=ctypes.c_char_p)
        self.address = f"kafka://{servers.decode()}/ticks"

    def stop(self):
        self.library.rd_kafka_mock_broker_set_down(self.cluster, 1)

    def start(self):
        self.library.rd_kafka_mock_broker_set_up(self.cluster, 1)

    def close(self):
        self.library.rd_kafka_mock_cluster_destroy(self.cluster)
        self.library.rd_kafka_destroy(self.client)


class Mosquitto:
    def __init__(self, eddy):
        self.eddy, self.port = eddy, free_port()
        self.address = f"mqtt://127.0.0.1:{self.port}/market/ticks"
        eddy.write("mosquitto.conf", f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser root\n"
                   "persistence true\nmax_queued_messages 0\nlog_dest none\nset_tcp_nodelay true\n")
        self.start()

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        self.process = self.eddy.spawn(shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", "mosquitto.conf")
        wait_for(self.is_up)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    close = stop


@pytest.fixture(params=["kafka", "mqtt"])
def broker(eddy, request):
    needs(eddy, request.param)
    made = Kafka() if request.param == "kafka" else Mosquitto(eddy)
    yield made
    made.close()


class Zmq:
    """A socket of somebody else's program."""

    PULL, REP, REQ, RECEIVE_TIMEOUT, LINGER = 7, 4, 3, 27, 17

    def __init__(self, kind, endpoint, binds):
        self.library = ctypes.CDLL("libzmq.so.5")
        self.context = call(self.library.zmq_ctx_new)
        self.socket = call(self.library.zmq_socket, self.context, kind)
        for option, value in [(self.RECEIVE_TIMEOUT, 30000), (self.LINGER, 0)]:
            self.library.zmq_setsockopt(self.socket, option, ctypes.byref(ctypes.c_int(value)), ctypes.c_size_t(4))
        assert (self.library.zmq_bind if binds else self.library.zmq_connect)(self.socket, endpoint.encode()) == 0

    def send(self, message):
        assert self.library.zmq_send(self.socket, message, ctypes.c_size_t(len(message)), 0) == len(message)

    def frame(self):
        room = ctypes.create_string_buffer(4096)
        size = self.library.zmq_recv(self.socket, room, ctypes.c_size_t(len(room)), 0)
        assert size >= 0
        return room.raw[:size]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.zmq_close(self.socket)
        self.library.zmq_ctx_term(self.context)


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
