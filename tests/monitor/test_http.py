"""The agent's web server: metrics, the page, and who may see them."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess

import pytest
from browser import CHROMIUM, Browser
from agent_rig import SUMS, agents_fixture, count_up, wait_for  # noqa: F401

MARKUP = "<img src=x onerror=window.broken=1>"


def serve(agents, script=SUMS):
    agents.run(script, "--http", 0)
    return int(re.search(r"http://127\.0\.0\.1:(\d+)/", agents.said())[1])


def get(port, path, method="GET", connection=None, **headers):
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    client.sock = connection
    client.request(method, path, headers=headers)
    with client.getresponse() as response:
        answer = response.status, response.read().decode()
    client.close()
    return answer


def metrics(port):
    lines = [line.rsplit(" ", 1) for line in get(port, "/metrics")[1].split("\n") if line.startswith("eddy_")]
    assert len(dict(lines)) == len(lines), "a series comes twice"
    return {series: float(value) for series, value in lines}


def test_metrics_count_rows_and_time_batches(agents):
    port = serve(agents)
    count_up(agents, 0, 5)
    engine = '{pipeline="pipeline",engine="sums"}'
    wait_for(lambda: metrics(port)["eddy_engine_output_rows_total" + engine] == 5)
    found, subscriber = metrics(port), '{table="ticks",subscriber="pipeline/sums"}'
    assert found['eddy_table_rows_total{table="totals"}'] == found["eddy_subscriber_offset" + subscriber] == 5
    assert found["eddy_subscriber_lag_rows" + subscriber] == 0 and found["eddy_engine_memory_bytes" + engine] > 0
    assert found['eddy_process_up{role="worker",name="pipeline"}'] == 1
    wait_for(lambda: count_up(agents, 0, 1) or metrics(port)["eddy_subscriber_batch_seconds_sum" + subscriber] > 0)
    agents.kill("worker")
    assert metrics(port)['eddy_process_restarts_total{role="worker",name="pipeline"}'] == 1


@pytest.mark.skipif(not shutil.which("promtool"), reason="there is no promtool")
def test_metrics_pass_promtool_whatever_the_names(eddy, agents):
    port = serve(agents)
    for options in [], [], ["--cursor", 'a"} 1\\\n' + os.fsdecode(b"\xff")]:
        eddy.spawn(eddy.program, "sub", "ticks", *options)
    wait_for(lambda: len([series for series in metrics(port) if series.startswith("eddy_subscriber_offset")]) == 4)
    assert r'eddy_subscriber_offset{table="ticks",subscriber="a\"} 1\\\n?"}' in metrics(port)
    checked = subprocess.run(["promtool", "check", "metrics"], input=get(port, "/metrics")[1], text=True,
                             capture_output=True, timeout=60)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_the_server_is_read_only_and_answers_only_to_its_own_name(eddy, agents):
    port = serve(agents)
    for host in "localhost", f"LOCALHOST:{port}", "127.0.0.1:1":
        assert get(port, "/status", Host=host)[0] == 200
    for host in "other.test", f"localhost.other.test:{port}", "127.0.0.1.test", "localhost:1@other.test", "":
        assert get(port, "/metrics", Host=host)[0] == get(port, "/rows?table=ticks", Host=host)[0] == 403
    assert {get(port, "/rows?table=ticks", method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
    assert [get(port, path)[0] for path in ("/other", "/rows?table=tick", "/rows", "/rows?table=../ticks")] == [
        404, 404, 400, 400]
    with open("/proc/net/tcp") as sockets:
        assert re.findall(rf" (\w+):{port:04X} \w+:0000 0A ", sockets.read()) == ["0100007F"]


def test_a_port_in_use_is_named_and_nothing_starts(eddy, agents):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in eddy("agent", "--http", port, status=1).stderr
    assert "65535" in eddy("agent", "--http", 70000, status=2).stderr
    assert not agents.status("persister")


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to become another user")
def test_another_user_gets_the_metrics_and_nothing_else(agents):
    port = serve(agents)

    def as_stranger(path):
        os.seteuid(65534)
        try:
            connection = socket.socket()
        finally:
            os.seteuid(0)
        connection.connect(("127.0.0.1", port))
        return get(port, path, connection=connection)[0]
    assert [as_stranger(path) for path in ("/metrics", "/", "/status", "/rows?table=ticks")] == [200, 403, 403, 403]


def test_the_last_rows_are_exact_and_leave_no_subscriber(agents):
    port = serve(agents)
    assert json.loads(get(port, "/rows?table=ticks")[1]) == {"columns": ["offset", "sym", "n"], "rows": []}
    agents.publish("ticks", "sym,n", [("A", 2**53 + n) for n in range(20)])
    rows = json.loads(get(port, "/rows?table=ticks")[1])["rows"]
    assert rows == [[str(n), "A", str(2**53 + n)] for n in range(8, 20)]
    assert [line["name"] for line in agents.status("subscriber")] == ["pipeline/sums"]


@pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium")
def test_the_page_is_live_and_shows_markup_as_text(eddy, agents):
    port = serve(agents, SUMS + f'subscribeTable(tableName="totals", handler=def (msg) {{ throw "{MARKUP}" }})')
    eddy.spawn(eddy.program, "sub", "ticks", "--cursor", MARKUP)
    with Browser(eddy.folder / "chromium", f"http://127.0.0.1:{port}/#ticks") as page:
        wait_for(lambda: {"ticks", "sums", "totals", MARKUP} <= set(page.texts("#graph title")), 90)
        agents.publish("ticks", "sym,n", [(MARKUP, 7)])
        wait_for(lambda: page.texts("#rows td") == ["0", MARKUP, "7"])
        page.click("#graph .name", "totals")
        wait_for(lambda: page.texts("#rows th") == ["offset", "sym", "total"])
        wait_for(lambda: MARKUP in "".join(page.texts("#troubles li")))
        wait_for(lambda: count_up(agents, 0, 1) or all(page.texts(f"#{chart} path[d^=M]")
                                                       for chart in ("rate", "lag", "latency")))
        assert page.value("[document.images.length, 'broken' in window]") == [0, False]
        assert page.value("performance.getEntriesByType('resource').every(e => e.name.startsWith(location.origin))")
        assert page.screenshot().startswith(b"\x89PNG")
        agents.drain()
        wait_for(lambda: "no answer" in page.texts("#link")[0])
