"""Small and full volumes: real tmpfs mounts, in a mount namespace that only the test's processes enter."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest

SUMS = """
enableTableShareAndPersistence(table=streamTable(1:0, [`n], [LONG]), tableName=`ticks, compress=false)
enableTableShareAndPersistence(table=streamTable(1:0, `n`count, [LONG, LONG]), tableName=`counts, compress=false)
counter = createReactiveStateEngine(name="counter", metrics=<[n, cumcount(n)]>, dummyTable=ticks, outputTable=counts)
subscribeTable(tableName="ticks", actionName="count", handler=counter)
"""


class Container:
    """Has 64 MB of /dev/shm, and a disk of 16 MB for the data folder."""

    def __init__(self, eddy):
        self.eddy = eddy
        self.disk = eddy.folder / "disk"
        self.disk.mkdir()
        mounts = 'mount -t tmpfs -o size=64m none /dev/shm && mount -t tmpfs -o size=16m none "$0"'
        holder = eddy.spawn("unshare", "--mount", "sh", "-c", f"{mounts} && echo mounted && exec sleep 600", self.disk)
        if not holder.stdout.readline():
            pytest.skip(f"this host allows no mounts: {holder.stderr.read()}")
        self.pid = holder.pid
        self.env = {**eddy.env, "EDDY_DIR": "/dev/shm/eddy", "EDDY_DATA": str(self.disk / "data")}

    def spawn(self, *command, **options):
        return self.eddy.spawn("nsenter", f"--target={self.pid}", "--mount", f"--wd={self.eddy.folder}", *command,
                               env=self.env, **options)

    def run(self, *command, status=0, rows=""):
        process = self.spawn(*command, stdin=subprocess.PIPE)
        printed = "".join(process.communicate(rows, timeout=60))
        assert process.returncode == status, printed
        return printed

    def path(self, inside):
        return Path(f"/proc/{self.pid}/root{inside}")

    def fill(self, folder):
        ballast = self.path(folder) / "ballast"
        with pytest.raises(OSError, match="No space"), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        return ballast

    def start_agent(self):
        agent = self.spawn(self.eddy.program, "agent", self.eddy.write("sums.dos", SUMS), stderr=subprocess.DEVNULL)
        assert "ready" in agent.stdout.readline()
        return agent

    def status(self):
        return list(map(json.loads, self.run(self.eddy.program, "status", "--format", "jsonl").splitlines()))

    def assert_counted(self, end):
        printed = self.run(self.eddy.program, "sub", "counts", "--from", "0", "--count", end, "--timeout", 30)
        assert printed.splitlines()[1:] == [f"{n},{n + 1}" for n in range(end)]


def numbers(first, end):
    return "".join(f"{line}\n" for line in ["n", *range(first, end)])


@pytest.fixture
def container(eddy):
    return Container(eddy)


def test_h9_the_demo_fits_in_64_mb_and_leaves_nothing(eddy, container):
    assert "tick to signal, p99" in container.run(eddy.root / "examples/demo.sh", eddy.build, "2000")
    assert not list(container.path("/dev/shm").iterdir())


def test_h9_a_table_that_does_not_fit_says_what_it_needs_and_the_rest_go_on(eddy, container):
    container.run(eddy.program, "pub", "first", "--create", rows="n,text\n0,a\n")
    ballast = container.fill("/dev/shm")
    refusal = container.run(eddy.program, "pub", "second", "--create", rows=numbers(0, 1), status=1)
    assert re.search(r"table 'second' .* needs [1-9]\d+ bytes, and 0 are available", refusal)
    container.run(eddy.program, "pub", "first", rows="n,text\n" + "1,a\n" * 200000)  # touches every slot
    symbols = "n,text\n" + "".join(f"2,symbol{n}\n" for n in range(20000))
    assert "no space for /dev/shm/eddy/symbols" in container.run(eddy.program, "pub", "first", rows=symbols, status=1)
    ballast.unlink()
    container.run(eddy.program, "pub", "second", "--create", rows=numbers(0, 1))
    container.run(eddy.program, "pub", "first", rows=symbols)


def test_a_pipeline_loses_no_row_to_full_shared_memory(eddy, container):
    container.start_agent()
    ballast = container.fill("/dev/shm")
    container.run(eddy.program, "pub", "ticks", rows=numbers(0, 100000))
    ballast.unlink()
    container.run(eddy.program, "pub", "ticks", rows=numbers(100000, 100010))
    container.assert_counted(100010)


def test_h17_a_full_disk_is_named_and_loses_no_row_once_it_is_mended(eddy, container):
    agent = container.start_agent()
    container.run(eddy.program, "pub", "ticks", "--sync", rows=numbers(0, 10))
    ballast = container.fill(container.disk)
    publisher = container.spawn(eddy.program, "pub", "ticks", eddy.write("rows.csv", numbers(10, 200000)))
    deadline = time.monotonic() + 30
    while not any(line["role"] == "log" and "No space" in (line["error"] or "") for line in container.status()):
        assert time.monotonic() < deadline
    assert publisher.poll() is None
    ballast.unlink()
    assert publisher.wait(30) == 0
    container.assert_counted(200000)
    agent.terminate()
    assert agent.wait(30) == 0
    container.run("rm", "-r", container.env["EDDY_DIR"])
    container.assert_counted(200000)
