"""H7: clients that come before their table, or before the agent."""

import shutil
import signal
import time
from pathlib import Path


def test_sub_gets_the_first_rows_of_a_table_that_it_waited_for(eddy):
    sub = eddy.spawn(eddy.program, "sub", "ticks", "--wait", 30, "--count", 2, "--timeout", 30)
    while not (eddy.namespace / "symbols").exists() or ") S " not in Path(f"/proc/{sub.pid}/stat").read_text():
        assert sub.poll() is None
        time.sleep(0.005)
    sub.send_signal(signal.SIGSTOP)
    eddy("pub", "ticks", "--create", input="n\n1\n2\n")
    sub.send_signal(signal.SIGCONT)
    assert sub.communicate(timeout=60) == ("n\n1\n2\n", "")


def test_after_a_reboot_clients_find_a_persistent_table_without_an_agent(eddy):
    script = """enableTableShareAndPersistence(streamTable(1:0, [`sym], [SYMBOL]), `ticks)
        insert into ticks values(`A`B)"""
    eddy("run", "--data", eddy.env["EDDY_DATA"], eddy.write("fill.dos", script))
    assert eddy("sub", "ticks", "--from", 0, "--count", 2).stdout == "sym\nA\nB\n"
    shutil.rmtree(eddy.namespace)
    eddy("pub", "ticks", input="sym\nC\n")
    assert eddy("sub", "ticks", "--from", 1, "--count", 2).stdout == "sym\nB\nC\n"


def test_a_client_in_the_wrong_namespace_leaves_a_shared_table_s_log_alone(eddy):
    script = """share streamTable(1:0, [`n], [LONG]) as ticks
        ticks.append!(table(0..99999 as n))"""
    agent = eddy.spawn(eddy.program, "agent", eddy.write("fill.dos", script))
    assert "ready" in agent.stdout.readline()
    assert "no table 'ticks'" in eddy("sub", "ticks", env={"EDDY_DIR": str(eddy.namespace / "other")}, status=1).stderr
    assert eddy("sub", "ticks", "--from", 0, "--count", 1).stdout == "n\n0\n"
