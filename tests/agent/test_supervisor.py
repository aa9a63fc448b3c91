"""The agent's processes: starting, pausing, dying, and being asked things."""

import os
import random
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from agent_rig import SUMS, agents_fixture, assert_counted, count_up, parse, stream_in, wait_for  # noqa: F401


def test_an_agent_gives_the_values_that_run_gives(eddy, agents):
    draw = random.Random(1)
    rows = [(f"S{draw.randrange(20)}", round(100 + draw.random(), 2)) for _ in range(3000)]
    script = """
        share streamTable(1:0, `sym`price, [SYMBOL, DOUBLE]) as ticks
        share streamTable(1:0, `sym`trend, [SYMBOL, DOUBLE]) as trends
        engine = createReactiveStateEngine(name="trend", metrics=<ema(price, 5) - ema(price, 10)>, dummyTable=ticks,
            outputTable=trends, keyColumn=`sym)
        subscribeTable(tableName="ticks", actionName="trend", handler=append!{engine})
    """
    eddy.write("ticks.csv", "sym,price\n" + "".join(f"{sym},{price}\n" for sym, price in rows))
    expected = parse(eddy.run(script + 'ticks.append!(loadText("ticks.csv"))\ntrends').stdout)
    agents.run(script)
    eddy("pub", "ticks", "ticks.csv")
    assert agents.read("trends", len(rows)) == expected
    agents.drain()
    assert not [line for line in agents.status() if line["pid"]]


def test_a_script_raises_a_table_that_a_feed_made_first(eddy, agents):
    eddy("pub", "ticks", "--create", input="n\n1\n")
    feed = stream_in(eddy, "ticks")
    feed.stdin.write("n\n2\n")
    agents.read("ticks", 2)
    wrong = eddy.write("wrong.dos", "share streamTable(1:0, [`m], [INT]) as ticks")
    assert "'m'" in eddy("agent", wrong, status=1).stderr
    agents.run("enableTablePersistence(ticks)")
    feed.stdin.write("3\n")
    assert agents.read("ticks", 3) == [["1"], ["2"], ["3"]] == agents.query("select * from ticks")
    assert agents.status("table", name="ticks")[0]["state"] == "persistent"


@pytest.mark.parametrize("types", ["[SYMBOL, LONG]", "totals.schema().colDefs.typeString"])
def test_scripts_start_in_any_order_and_meet_in_tables(eddy, agents, types):
    agents.start(eddy.write("copy.dos", f"""
        share streamTable(1:0, `sym`total, {types}) as copies
        subscribeTable(tableName="totals", actionName="copy", handler=copies)
    """), eddy.write("sums.dos", "sleep(50)\n" + SUMS))
    count_up(agents, 0, 2)
    assert agents.read("copies", 2) == agents.query("select * from totals")
    assert agents.query("select name from getStreamEngineStat().ReactiveStreamEngine", "-p", "sums") == [["sums"]]
    assert "one of copy, sums with --pipeline" in eddy("exec", "-c", "getStreamEngineStat()").stderr
    assert eddy("exec", "-p", "sums", "-c", "1").stderr == ""
    assert "did you mean 'sums'" in eddy("exec", "-p", "sum", "-c", "1", status=1).stderr
    assert agents.said() == ""


@pytest.mark.parametrize("script, said", [("x = (", "bad.dos:1"), (SUMS.replace("cumsum(n)", "cumsum(m)"), "'m'"),
                                          ('subscribeTable(tableName="none", handler=print)', "'none'")])
def test_an_agent_whose_script_fails_says_why_and_ends(eddy, agents, script, said):
    done = eddy("agent", eddy.write("bad.dos", script), status=1)
    assert said in done.stderr and "ready" not in done.stdout
    assert not [line for line in agents.status() if line["pid"]]


def test_a_service_manager_is_told_when_the_agent_is_ready(eddy, agents):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        eddy.env["NOTIFY_SOCKET"] = str(eddy.namespace / "notify")
        manager.bind(eddy.env["NOTIFY_SOCKET"])
        manager.settimeout(30)
        agents.start(eddy.write("pipeline.dos", SUMS), ready=False)
        assert manager.recv(100) == b"READY=1" and agents.status("worker", state="running")
        agents.drain()
        assert manager.recv(100) == b"STOPPING=1"


def test_a_signal_to_the_whole_group_ends_the_agent_quietly_with_every_row_logged(eddy, agents):
    agents.run("""
        share streamTable(1:0, [`n], [INT]) as ticks
        enableTableShareAndPersistence(streamTable(1:0, [`n], [INT]), "late")
        subscribeTable(tableName="ticks", actionName="slow", handler=def (msg) { sleep(200); late.append!(msg) })
    """)
    agents.publish("ticks", "n", [(7,)])
    os.killpg(agents.agent.pid, signal.SIGTERM)
    assert agents.agent.wait(30) == 0 and agents.said() == ""
    logged = eddy("run", "--data", "data", "-f", "csv", "-", input='select * from loadTable("dfs://any", "late")')
    assert logged.stdout.split() == ["n", "7"]


def test_a_paused_worker_is_stalled_and_not_replaced(agents):
    agents.run(SUMS)
    worker = agents.pid("worker")
    os.kill(worker, signal.SIGSTOP)
    wait_for(lambda: agents.status("worker", state="stalled"))
    count_up(agents, 0, 5)
    [line] = agents.status("subscriber", name="pipeline/sums")
    assert (line["position"], line["lag"], line["state"]) == (0, 5, "stalled")
    os.kill(worker, signal.SIGCONT)
    assert_counted(agents, 5)
    assert agents.pid("worker") == worker


def test_rows_flow_without_a_supervisor_and_the_next_one_adopts(eddy, agents):
    first = agents.run(SUMS)
    children = agents.pid("worker"), agents.pid("persister")
    assert "already running" in eddy("agent", "pipeline.dos", status=1).stderr
    assert agents.pid("supervisor") == first.pid
    first.kill()
    first.wait()
    count_up(agents, 0, 3)
    assert_counted(agents, 3)
    agents.start()
    assert (agents.pid("worker"), agents.pid("persister")) == children
    agents.kill("worker")
    agents.kill("persister")
    count_up(agents, 3, 6)
    assert_counted(agents, 6)
    agents.drain()


def test_a_worker_that_was_ready_is_restarted_without_a_delay_however_often_it_is_killed(agents):
    agents.run(SUMS)
    for kills in range(1, 7):
        agents.kill("worker")
        count_up(agents, kills - 1, kills)
        assert_counted(agents, kills)
    assert "next attempt" not in agents.said()


def test_a_worker_that_cannot_start_again_is_tried_ever_less_often(eddy, agents):
    eddy.write("settings.csv", "a\n1\n")
    agents.run('loadText("settings.csv")\n' + SUMS)
    (eddy.folder / "settings.csv").unlink()
    eddy.write("pipeline.dos", "the file no longer matters")
    os.kill(agents.pid("worker"), signal.SIGKILL)
    wait_for(lambda: "the next attempt is in 0.2 s" in agents.said())
    assert "settings.csv" in agents.status("worker")[0]["error"]
    count_up(agents, 0, 2)
    eddy.write("settings.csv", "a\n1\n")
    assert_counted(agents, 2)


def processor_seconds(pids):
    return sum(int(path.read_text().split()[0]) for pid in pids
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def test_an_idle_agent_sleeps(agents):
    agents.run(SUMS)
    pids = [agents.pid(role) for role in ("supervisor", "persister", "worker")]

    def is_quiet():
        before = processor_seconds(pids)
        time.sleep(0.3)
        return processor_seconds(pids) - before < 0.3 / 100
    wait_for(is_quiet)
    count_up(agents, 0, 1)
    assert_counted(agents, 1)


def test_threads_are_pinned_to_the_given_cores(agents):
    core = max(os.sched_getaffinity(0))
    agents.run(SUMS, "--cores", core)
    tasks = Path(f"/proc/{agents.pid('worker')}/task").iterdir()
    [thread] = [int(task.name) for task in tasks if (task / "comm").read_text().startswith("engines")]
    assert os.sched_getaffinity(thread) == {core}
    # The threads of a query inherit this.
    assert os.sched_getaffinity(agents.pid("worker")) == (os.sched_getaffinity(0) - {core} or {core})
    count_up(agents, 0, 3)
    assert_counted(agents, 3)


def test_queries_get_no_threads_where_every_core_is_given(agents):
    agents.run(SUMS, "--cores", ",".join(map(str, os.sched_getaffinity(0))))
    assert b"EDDY_THREADS=1" in Path(f"/proc/{agents.pid('worker')}/environ").read_bytes().split(b"\0")


def test_a_chain_of_small_rings_across_threads_never_deadlocks(agents):
    agents.run("""
        for (i in 0..4) enableTableShareAndCachePurge(streamTable(1:0, [`n], [LONG]), "t" + string(i), 1000)
        def triple(name, msg) { objByName(name).append!(table(take(msg.n, 3 * size(msg)) as n)) }
        for (i in 0..3)
            subscribeTable(tableName="t" + string(i), actionName="a", handler=triple{"t" + string(i + 1)},
                msgAsTable=true, hash=i % 2)
    """)
    agents.publish("t0", "n", [(1,)] * 3000)
    wait_for(lambda: agents.status("table", name="t4", position=3000 * 81))
    assert agents.said() == ""


def test_status_tells_why_nothing_arrives(agents):
    agents.run("""
        share streamTable(1:0, [`n], [INT]) as ticks
        subscribeTable(tableName="ticks", actionName="picky", handler=def (msg) { throw "no such venue" })
    """)
    agents.publish("ticks", "n", [(1,), (2,)])
    [line] = wait_for(lambda: agents.status("subscriber", name="pipeline/picky", position=2))
    assert (line["lag"], line["lost"], line["rejected"]) == (0, 0, 2) and "no such venue" in line["error"]
    assert agents.read("picky_rejects", 2) == [["1", line["error"]], ["2", line["error"]]]


def test_rows_come_once_and_in_order_while_triggers_and_subscriptions_race(eddy, agents):
    agents.run("""
        share streamTable(1:0, [`n], [LONG]) as ticks
        share streamTable(1:0, [`n], [LONG]) as gathered
        share streamTable(1:0, [`n], [LONG]) as resumed
        subscribeTable(tableName="ticks", actionName="g", handler=gathered, batchSize=7, throttle=0.001,
            timeTrigger=true)
        def resume() {
            subscribeTable(tableName="ticks", actionName="r", offset=-2, handler=resumed, persistOffset=true,
                batchSize=3, throttle=0.001)
        }
    """)
    eddy("exec", "-c", """
        def produce() { for (n in 0..1999) { insert into ticks values(n); if (n % 20 == 0) sleep(1) } }
        job = submitJob("feed", "", produce)
        for (i in 1..15) { resume(); sleep(2); unsubscribeTable(tableName="ticks", actionName="r", removeOffset=false) }
        resume()
        getJobReturn(job, true)
    """)
    assert agents.read("gathered", 2000) == [[str(n)] for n in range(2000)] == agents.read("resumed", 2000)


def test_exec_reads_its_own_writes_and_reports_its_errors(eddy, agents):
    agents.run(SUMS)
    assert agents.query('insert into ticks values("A", 4)\nselect * from totals') == [["A", "4"]]
    assert eddy("exec", "-c", "1 + 2").stdout == "3\n"
    assert "code:1:8: error" in eddy("exec", "-c", "select totl from totals", status=1).stderr


def test_code_ends_with_the_command_that_sent_it(eddy, agents):
    agents.run(SUMS)
    tasks = Path(f"/proc/{agents.pid('worker')}/task")
    before = len(list(tasks.iterdir()))
    command = eddy.spawn(eddy.program, "exec", "-c", 'print("looping")\ndo { x = 1 } while (true)')
    assert command.stdout.readline() == "looping\n"
    command.kill()
    wait_for(lambda: len(list(tasks.iterdir())) == before)


def test_a_worker_that_is_killed_while_it_starts_does_not_end_the_agent(eddy, agents):
    os.mkfifo(eddy.folder / "gate")
    agents.start(eddy.write("pipeline.dos", 'print("starting")\nloadText("gate")\n' + SUMS), ready=False)
    for _ in range(5):
        assert agents.agent.stdout.readline() == "starting\n"
        os.kill(agents.status("worker")[0]["pid"], signal.SIGKILL)
    assert agents.agent.stdout.readline() == "starting\n"
    (eddy.folder / "gate").write_text("a\n1\n")
    assert "ready" in agents.agent.stdout.readline()


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to become another user")
def test_the_control_socket_refuses_another_user(eddy, agents):
    agents.run(SUMS)
    path = eddy.namespace / "agent/worker.pipeline.socket"
    for opened in eddy.namespace, path.parent, path:
        opened.chmod(0o777)
    stranger = socket.socket(socket.AF_UNIX)
    os.seteuid(65534)
    try:
        stranger.connect(str(path))
    finally:
        os.seteuid(0)
    with stranger:
        assert b"only user 0 and root may control this agent" in stranger.makefile("rb").read()


def test_deleted_files_are_reported_and_the_pipeline_goes_on(eddy, agents):
    agents.run(SUMS)
    feed = stream_in(eddy, "ticks")
    follower = eddy.spawn(eddy.program, "sub", "totals", "--from", 0)
    feed.stdin.write("sym,n\nA,1\n")
    assert [follower.stdout.readline() for _ in range(2)] == ["sym,total\n", "A,1\n"]
    for path in eddy.namespace.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    wait_for(lambda: "table 'ticks'" in agents.said() and "RemoveIPC" in agents.said())
    feed.stdin.write("A,1\n")
    assert follower.stdout.readline() == "A,2\n"
    assert "already running" in eddy("agent", status=1).stderr


def test_a_run_in_the_same_data_folder_leaves_the_agents_logs_alone(eddy, agents):
    def run(script, **options):
        return eddy("run", "--data", "data", "--format", "csv", "-", input=script, **options)

    shared = "share streamTable(1:0, [`n], [INT]) as ticks\n"
    persistent = 'enableTableShareAndPersistence(streamTable(1:0, [`n], [INT]), "kept")\n'
    agents.run(shared + persistent + "ticks.append!(table(1..200000 as n)); insert into kept values(7)")
    assert "300000" in run(shared + "ticks.append!(table(1..300000 as n))\nselect count(n) from ticks").stdout
    assert "there is no table 'kept'" in run('dropStreamTable("kept", true)', status=1).stderr
    assert run('select * from loadTable("dfs://any", "kept")').stdout.split() == ["n", "7"]
    agents.drain()
    for script in (persistent, shared + "insert into ticks values(1)\nenableTablePersistence(ticks)"):
        assert "belongs to another namespace" in run(script, status=1).stderr
    agents.start("pipeline.dos")
    assert agents.query("select count(n), min(n) from ticks") == [["200000", "1"]]
    assert sorted(path.name for path in (eddy.folder / "data/tables").iterdir()) == ["kept", "ticks"]
