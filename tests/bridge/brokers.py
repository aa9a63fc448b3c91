"""The other ends of the connectors, all on loopback."""

import contextlib
import ctypes
import re
import shutil
import socket
import ssl
import struct
import threading

from agent_rig import wait_for
from bridge_rig import free_port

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
        self.port = int(servers.split(b":")[1])
        self.address = f"kafka://{servers.decode()}/ticks"

    def stop(self):
        self.library.rd_kafka_mock_broker_set_down(self.cluster, 1)

    def start(self):
        self.library.rd_kafka_mock_broker_set_up(self.cluster, 1)

    def close(self):
        self.library.rd_kafka_mock_cluster_destroy(self.cluster)
        self.library.rd_kafka_destroy(self.client)


class KafkaGate:
    """What the mock cluster lacks: TLS with own.pem, and SASL PLAIN. It names itself as the broker."""

    API_VERSIONS, SASL_HANDSHAKE = 18, 17

    def __init__(self, folder, kafka, user, password):
        self.kafka, self.secret = kafka, f"\0{user}\0{password}".encode()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "own.pem", folder / "own.key")
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True).start()

    def serve(self, plain):
        with contextlib.suppress(OSError, struct.error), plain, self.tls.wrap_socket(plain, True) as client, \
                socket.create_connection(("127.0.0.1", self.kafka.port)) as broker:
            is_known = False
            while True:
                request = self.read(client)
                [key] = struct.unpack_from(">h", request)
                if key == self.SASL_HANDSHAKE:  # in its version 0, bare frames follow
                    self.write(client, request[4:8] + struct.pack(">hih", 0, 1, 5) + b"PLAIN")
                    if not (is_known := self.read(client) == self.secret):
                        return
                    self.write(client, b"")
                elif is_known or key == self.API_VERSIONS:
                    self.write(broker, request)
                    self.write(client, self.edit(key, self.read(broker)))
                else:
                    return

    def edit(self, key, answer):
        if key == self.API_VERSIONS:  # the handshake takes the place of a request for transactions
            return re.sub(b"\0\x19\0\0\0.", struct.pack(">hhh", self.SASL_HANDSHAKE, 0, 0), answer)
        return answer.replace(*(b"127.0.0.1" + struct.pack(">i", port) for port in (self.kafka.port, self.port)))

    @staticmethod
    def read(peer):
        def take(count):
            data = b""
            while len(data) < count and (more := peer.recv(count - len(data))):
                data += more
            return data
        return take(*struct.unpack(">i", take(4)))

    @staticmethod
    def write(peer, frame):
        peer.sendall(struct.pack(">i", len(frame)) + frame)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.kafka.close()


class Mosquitto:
    def __init__(self, eddy, access="allow_anonymous true"):
        self.eddy, self.port = eddy, free_port()
        self.address = f"mqtt://127.0.0.1:{self.port}/market/ticks"
        eddy.write("mosquitto.conf", f"listener {self.port} 127.0.0.1\n{access}\nuser root\n"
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
