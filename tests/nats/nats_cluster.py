"""NATS servers, a link that can be cut, and hosts that use them, all on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from agent_rig import wait_for
from eddy_rig import Eddy

SERVER = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")


def until(condition, seconds=90):
    """Elections and takeovers outlast the usual wait."""
    return wait_for(condition, seconds)


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Link:
    """Forwards connections to a port. While `cut` is set, bytes are lost and their connection ends."""

    def __init__(self, port):
        self.cut = False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"nats://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, args=[port], daemon=True).start()

    def accept(self, port):
        while True:
            try:
                near = self.listener.accept()[0]
            except OSError:
                return
            far = socket.socket()
            far.connect_ex(("127.0.0.1", port))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, target):
        with source:
            try:
                while (data := source.recv(65536)) and not self.cut:
                    target.sendall(data)
                target.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass


class Cluster:
    def __init__(self, folder, size):
        self.folder = folder
        ports = free_ports(2 * size)
        self.ports, self.routes = ports[:size], ports[size:]
        self.urls = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports)
        self.servers = [None] * size
        self.hosts = []

    def start(self, number):
        command = [SERVER, "-js", "-a", "127.0.0.1", "-p", self.ports[number], "-n", f"s{number}",
                   "-sd", self.folder / f"store{number}"]
        if len(self.ports) > 1:
            routes = [f"nats://127.0.0.1:{port}" for port in self.routes]
            command += ["--cluster_name", "test", "--cluster", routes[number], "--routes", ",".join(routes),
                        "--no_advertise"]
        self.servers[number] = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)

    def kill(self, number):
        self.servers[number].kill()
        self.servers[number].wait()

    def request(self, subject, body=b"", headers=b""):
        """The answer of the first server that gives one, or {}."""
        head = b"NATS/1.0\r\n" + headers + b"\r\n"
        for port in self.ports:
            try:
                with socket.create_connection(("127.0.0.1", port), timeout=1) as peer, peer.makefile("rb") as lines:
                    peer.sendall(b'CONNECT {"verbose":false,"headers":true}\r\nSUB answer 1\r\n'
                                 b"HPUB %b answer %d %d\r\n%b%b\r\n"
                                 % (subject.encode(), len(head), len(head) + len(body), head, body))
                    for line in lines:
                        if line.startswith(b"MSG"):
                            return json.loads(lines.readline())
            except OSError:
                pass
        return {}

    def stream(self, table):
        return self.request(f"$JS.API.STREAM.INFO.EDDY_{table}")

    def leader(self, table):
        return int(until(lambda: self.stream(table).get("cluster", {}).get("leader"))[1:])

    def host(self, urls=None):
        """An Eddy with a namespace and a data folder of its own."""
        folder = self.folder / f"host{len(self.hosts)}"
        folder.mkdir()
        self.hosts.append(Eddy(folder, Path(tempfile.mkdtemp(prefix="eddy-test-", dir="/dev/shm"))))
        self.hosts[-1].env["EDDY_NATS"] = urls or self.urls
        return self.hosts[-1]

    def close(self):
        for host in self.hosts:
            host.close()
            shutil.rmtree(host.namespace, ignore_errors=True)
        for number, server in enumerate(self.servers):
            if server:
                self.kill(number)


def serve(folder, size):
    servers = Cluster(folder, size)
    try:
        for number in range(size):
            servers.start(number)
        until(lambda: "streams" in (about := servers.request("$JS.API.INFO")) and "error" not in about)
        yield servers
    finally:
        servers.close()


@pytest.fixture(name="cluster")
def cluster_fixture(tmp_path):
    """Three servers."""
    yield from serve(tmp_path, 3)


@pytest.fixture(name="server")
def server_fixture(tmp_path):
    """One, which starts faster."""
    yield from serve(tmp_path, 1)


def start_agent(host, script):
    agent = host.spawn(host.program, "agent", host.write("pipeline.dos", script), stderr=subprocess.STDOUT)
    said = ""
    while "ready" not in (line := agent.stdout.readline()):
        assert line, said
        said += line
    return agent
