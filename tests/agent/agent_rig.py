"""A running agent, and rows to and from it."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import time

import pytest


def wait_for(condition, seconds=30):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


def parse(text):
    return list(csv.reader(io.StringIO(text)))[1:]


def wipe(folder):
    """As a reboot does to a namespace."""
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


class Agents:
    """Starts agents in the fixture's namespace, and ends whatever they leave behind."""

    def __init__(self, eddy):
        self.eddy = eddy
        self.started = []
        self.log = eddy.folder / "agent.log"

    def start(self, *args, ready=True):
        with self.log.open("a") as log:
            self.agent = self.eddy.spawn(self.eddy.program, "agent", *args, stderr=log, start_new_session=True)
        self.started.append(self.agent)
        if ready:
            assert "ready" in self.agent.stdout.readline(), self.said()
        return self.agent

    def run(self, script, *args):
        return self.start(*args, self.eddy.write("pipeline.dos", script))

    def drain(self):
        self.agent.terminate()
        assert self.agent.wait(30) == 0, self.said()

    def said(self):
        return self.log.read_text()

    def status(self, role=None, **wanted):
        lines = map(json.loads, self.eddy("status", "--format", "jsonl").stdout.splitlines())
        wanted = {"role": role, **wanted} if role else wanted
        return [line for line in lines if wanted.items() <= line.items()]

    def pid(self, role, unlike=None, **wanted):
        """Of a running process, once there is one other than `unlike`."""
        return wait_for(lambda: [line["pid"] for line in self.status(role, state="running", **wanted)
                                 if line["pid"] != unlike])[0]

    def kill(self, role):
        """Kills the process, and waits until another runs in its place."""
        pid = self.pid(role)
        os.kill(pid, signal.SIGKILL)
        return self.pid(role, unlike=pid)

    def publish(self, table, header, rows):
        self.eddy("pub", table, input="\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")

    def read(self, table, count):
        return parse(self.eddy("sub", table, "--from", 0, "--count", count, "--timeout", 30).stdout)

    def query(self, code, *args):
        return parse(self.eddy("exec", "--format", "csv", *args, "-c", code).stdout)

    def close(self):
        """Each agent leads a process group, which has its children."""
        for agent in self.started:
            try:
                os.killpg(agent.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass


def stream_in(eddy, table):
    """A publisher that takes lines as they are written."""
    return eddy.spawn(eddy.program, "pub", table, stdin=subprocess.PIPE, bufsize=1)


@pytest.fixture(name="agents")
def agents_fixture(eddy):
    agents = Agents(eddy)
    yield agents
    agents.close()


SUMS = """
share streamTable(1:0, `sym`n, [SYMBOL, LONG]) as ticks
share streamTable(1:0, `sym`total, [SYMBOL, LONG]) as totals
sums = createReactiveStateEngine(name="sums", metrics=<cumsum(n)>, dummyTable=ticks, outputTable=totals, keyColumn=`sym)
subscribeTable(tableName="ticks", actionName="sums", handler=sums)
"""


def count_up(agents, first, end):
    """Publishes ones to SUMS, so that each row's total is its offset plus 1."""
    agents.publish("ticks", "sym,n", [("A", 1)] * (end - first))


def assert_counted(agents, end):
    assert agents.read("totals", end) == [["A", str(n + 1)] for n in range(end)]
    assert agents.status("table", name="totals")[0]["position"] == end
