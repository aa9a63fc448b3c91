"""Two hosts on loopback, and a link between them that can be cut."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from agent_rig import Agents, wait_for
from eddy_rig import Eddy

TICKS = """
enableTableShareAndPersistence(streamTable(1:0, `sym`n, [SYMBOL, LONG]), "ticks")
setStreamTableFilterColumn(ticks, `sym)
"""


def ticks(first, end):
    """Rows whose n is their offset."""
    return [["ABC"[n % 3], str(n)] for n in range(first, end)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def needs(eddy, feature):
    sources = (eddy.build / "compile_commands.json").read_text()
    if f"agent/bridge/{feature}.c" not in sources:
        pytest.skip(f"built without {feature}")
    if feature == "kafka" and "-fsanitize=thread" in sources:
        pytest.skip("librdkafka starts its threads with thrd_create, which TSan does not follow")


def make_certificates(folder):
    """own.pem and other.pem, each for 127.0.0.1 and signed by its own .key."""
    for name in ("own", "other"):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key", "-out", f"{name}.pem"],
                       cwd=folder, check=True, capture_output=True)


class Host(Agents):
    port = 0

    def listen(self, script=TICKS, *args):
        """On the same port as before, if it has listened."""
        self.run(script, "--listen", self.port, *args)
        self.port = int(re.findall(r"listening on 127.0.0.1:(\d+)", self.said())[-1])
        self.address = f"127.0.0.1:{self.port}"

    def tick(self, first, end, table="ticks"):
        self.publish(table, "sym,n", ticks(first, end))

    def background(self, *args, **options):
        process = self.eddy.spawn(self.eddy.program, *args, **options)
        assert "ready" in process.stdout.readline(), process.stderr.read()
        return process

    def head(self, table):
        return self.status("table", name=table)[0]["position"]

    def crash(self):
        """Kills the agent with all its processes."""
        os.killpg(self.agent.pid, 9)
        self.agent.wait()
        wait_for(lambda: not self.status("worker", state="running") and not self.status("persister", state="running"))


@pytest.fixture(name="here")
def here_fixture(eddy):
    host = Host(eddy)
    yield host
    host.close()


@pytest.fixture(name="there")
def there_fixture(eddy):
    (eddy.folder / "there").mkdir()
    other = Eddy(eddy.folder / "there", Path(tempfile.mkdtemp(prefix="eddy-test-", dir="/dev/shm")))
    host = Host(other)
    yield host
    host.close()
    other.close()
    shutil.rmtree(other.namespace, ignore_errors=True)


class Link:
    """Carries connections to a port of loopback, and cuts each after `allowance` bytes have come back on it."""

    def __init__(self, port, allowance):
        self.target, self.allowance, self.cuts, self.carried = port, allowance, 0, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        try:
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self.target))
                threading.Thread(target=self.carry, args=(near, far, 1 << 60), daemon=True).start()
                threading.Thread(target=self.carry, args=(far, near, self.allowance), daemon=True).start()
        except OSError:
            pass

    def carry(self, source, sink, left):
        try:
            while left > 0 and (data := source.recv(min(left, 65536))):
                sink.sendall(data)
                left -= len(data)
                self.carried += len(data)
            self.cuts += left == 0
            sink.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass
        source.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
