"""Full file systems and other settings of the host, made in a mount namespace of the test's own."""

import itertools
import json
import os
import random
import shlex
import subprocess
from pathlib import Path

import pytest
from agent_rig import SUMS, agents_fixture, assert_counted, count_up, wait_for, wipe  # noqa: F401

LOGGED = SUMS.replace("share streamTable(1:0, `sym`n, [SYMBOL, LONG]) as ticks",
                      'enableTableShareAndPersistence(streamTable(1:0, `sym`n, [SYMBOL, LONG]), "ticks")')


class Mounts:
    """From its making on, the fixture's program runs in the namespace."""

    def __init__(self, eddy):
        is_root = os.geteuid() == 0
        self.holder = eddy.spawn("unshare", "-m" if is_root else "-rm", "sh", "-c", "echo made; exec cat",
                                 stdin=subprocess.PIPE)
        if not self.holder.stdout.readline():
            pytest.skip("mount namespaces are not allowed")
        self.enter = ["nsenter", "-t", str(self.holder.pid), "-m", f"--wdns={eddy.folder}",
                      *([] if is_root else ["-U", "--preserve-credentials"])]
        self.program = eddy.program
        wrapper = eddy.folder / eddy.write(
            "enter", f'#!/bin/sh\nexec {shlex.join([*self.enter, str(eddy.program)])} "$@"\n')
        wrapper.chmod(0o755)
        eddy.program = wrapper

    def tmpfs(self, folder, size="1m"):
        """Returns a path by which this process reaches the new file system."""
        if subprocess.run([*self.enter, "mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs",
                           folder]).returncode:
            pytest.skip("mounting is not allowed")
        return Path(f"/proc/{self.holder.pid}/root{folder}")


def fill(folder):
    with pytest.raises(OSError, match="No space"), open(folder / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))
    return folder / "filler"


def test_a_full_disk_is_named_loses_no_row_and_is_written_once_mended(eddy, agents):
    (eddy.folder / "data").mkdir()
    disk = Mounts(eddy).tmpfs(eddy.folder / "data", "16m")
    agents.run(LOGGED)
    filler = fill(disk)
    draw = random.Random(1)  # rows that no compression fits into the log's last page
    rows = [["A", str(draw.getrandbits(40))] for _ in range(5000)]
    agents.publish("ticks", "sym,n", rows)
    [log] = wait_for(lambda: agents.status("log", name="ticks", state="failing"))
    assert "No space left" in log["error"] and log["lag"] > 0
    totals = [["A", str(total)] for total in itertools.accumulate(int(n) for _, n in rows)]
    assert agents.read("totals", len(rows)) == totals
    filler.unlink()
    wait_for(lambda: agents.status("log", name="ticks", state="running", position=len(rows), lag=0))
    agents.drain()
    wipe(eddy.namespace)
    agents.start("pipeline.dos")
    assert agents.read("ticks", len(rows)) == rows


def test_full_shared_memory_refuses_a_new_table_and_spares_those_that_run(eddy, agents):
    memory = Mounts(eddy).tmpfs(eddy.namespace, "48m")
    agents.run(SUMS)
    filler = fill(memory)
    more = "share streamTable(1:0, [`n], [INT]) as more"
    said = eddy("exec", "-c", more, status=1).stderr
    assert "more" in said and "bytes" in said and "available" in said
    assert "available" in eddy("trace", "--on", "totals", status=1).stderr
    count_up(agents, 0, 3000)
    assert_counted(agents, 3000)
    [finding] = [line for line in map(json.loads, eddy("doctor", "-f", "jsonl").stdout.splitlines())
                 if line["check"] == "shared memory"]
    assert "0 MiB free of 48 MiB" in finding["finding"] and "remount" in finding["fix"]
    filler.unlink()
    eddy("exec", "-c", more)
    assert agents.status("table", name="more")
    agents.kill("worker")
    count_up(agents, 3000, 3005)
    assert_counted(agents, 3005)


@pytest.mark.skipif(not Path("/etc/systemd").is_dir(), reason="there is no /etc/systemd to cover")
def test_doctor_reads_remove_ipc_as_logind_does(eddy):
    mounts = Mounts(eddy)
    run, settings = mounts.tmpfs("/run"), mounts.tmpfs("/etc/systemd")

    def finding(user=4321):
        done = subprocess.run([*mounts.enter, "unshare", f"--map-user={user}", mounts.program, "doctor", "-f", "csv"],
                              env=eddy.env, capture_output=True, text=True, timeout=60)
        if done.stderr.startswith("unshare"):
            pytest.skip("user namespaces are not allowed")
        return next(line for line in done.stdout.splitlines() if line.startswith("RemoveIPC"))
    assert "not running" in finding()
    (run / "systemd/system").mkdir(parents=True)
    (settings / "logind.conf").write_text("[Login]\n#RemoveIPC=no\n")
    assert "enable-linger" in finding() and "system user" in finding(user=100)
    (settings / "logind.conf.d").mkdir()
    (settings / "logind.conf.d/eddy.conf").write_text("[Login]\nRemoveIPC = no\n")
    assert "it is off" in finding()
