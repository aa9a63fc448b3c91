"""grant, deny and revoke in scripts, with an agent and its clients as three unprivileged users."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

OWNER, READER, FEED = 54320, 54321, 54322
TABLE = "enableTableShareAndPersistence(streamTable(1:0, `sym`price, [SYMBOL, DOUBLE]), `ticks)\n"


@pytest.mark.parametrize("call, complaint", [
    ('grant("no_such_user", TABLE_READ, "ticks")', "there is no Unix user or group 'no_such_user'"),
    ('grant("nobody", TABLE_READ, "tikcs")', "did you mean 'ticks'"),
    ('grant("nobody", 7, "ticks")', "accessType"),
    ('grant("nobody", TABLE_READ, ticks)', "objs must be the name"),
    ('deny("root", TABLE_READ, "ticks")', "cannot be denied"),
    ('share table(1 as a) as plain\ngrant("nobody", TABLE_READ, "plain")', "only stream tables"),
])
def test_a_wrong_grant_says_why(eddy, call, complaint):
    assert complaint in eddy.run(TABLE + call, status=1).stderr


class Users:
    """Runs the program as other users, in a namespace that is OWNER's."""

    def __init__(self, eddy):
        self.eddy, self.home = eddy, eddy.namespace
        os.chown(self.home, OWNER, OWNER)
        self.home.chmod(0o755)
        self.program = shutil.copy(eddy.program, self.home)  # the build folder may be private
        self.env = {**eddy.env, "EDDY_DIR": str(self.home / "tables"), "EDDY_DATA": str(self.home / "data"),
                    "XDG_CACHE_HOME": str(self.home / "cache"),
                    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":handle_sigbus=0"}

    def start(self, user, *command):
        self.eddy.started.append(subprocess.Popen(
            command, user=user, group=user, extra_groups=[], env=self.env, cwd=self.home, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        return self.eddy.started[-1]

    def run(self, user, *args, rows=""):
        process = self.start(user, self.program, *args)
        printed = process.communicate(rows, timeout=60)[0]
        return process.returncode, printed

    def start_agent(self, text):
        script = self.home / "feed.dos"
        script.write_text(text)
        script.chmod(0o644)
        assert any("ready" in line for line in self.start(OWNER, self.program, "agent", script).stdout)

    def processes(self):
        lines = map(json.loads, self.run(OWNER, "status", "--format", "jsonl")[1].splitlines())
        return {line["role"]: line["pid"] for line in lines if line["role"] in ("supervisor", "persister", "worker")}


@pytest.fixture
def users(eddy):
    if os.geteuid() != 0:
        pytest.skip("only root can become other users")
    return Users(eddy)


def test_users_get_what_the_script_grants_and_no_more(users):
    users.start_agent(f'{TABLE}addAccessControl(ticks)\n'
                      f'grant("{READER}", TABLE_READ, ["ticks"])\ngrant("{FEED}", TABLE_WRITE, "*")\n')
    run = users.run
    rows = "sym,price\nAAPL,187.5\n"
    follow = ["sub", "ticks", "--from", "0", "--count", "1", "--format", "csv"]
    assert run(FEED, "pub", "ticks", rows=rows) == (0, "")
    assert run(READER, *follow) == (0, rows)
    status, printed = run(READER, "pub", "ticks", rows=rows)
    assert status == 1 and "ticks.rows for writing: Permission denied" in printed
    assert run(READER, "exec", "-c", f'grant("{READER}", TABLE_WRITE, "ticks")')[0] == 1
    assert run(OWNER, "exec", "-c", f'revoke("{READER}", TABLE_READ, "ticks")') == (0, "")
    status, printed = run(READER, *follow)
    assert status == 1 and "Permission denied" in printed


@pytest.mark.parametrize("harm", [
    "head -c $(stat -c %s $0) /dev/urandom 1<> $0",
    "head -c $(stat -c %s $0) /dev/zero | tr '\\0' '\\377' 1<> $0",
    ": > $0",
], ids=["random", "ones", "truncated"])
def test_what_a_reader_does_to_its_files_stops_no_process_and_alters_no_row(users, harm):
    users.start_agent(f"""{TABLE}share streamTable(1:0, `sym`total, [SYMBOL, DOUBLE]) as totals
        sums = createReactiveStateEngine("sums", <cumsum(price)>, ticks, totals, `sym)
        subscribeTable(tableName="ticks", actionName="sums", handler=sums, persistOffset=true)
        grant("{READER}", TABLE_READ, "*")""")
    before = users.processes()
    follower = users.start(OWNER, users.program, "sub", "totals", "--from", "0", "--count", "300", "--timeout", "30")
    for _ in range(3):
        assert users.run(OWNER, "pub", "ticks", rows="sym,price\n" + "A,1\n" * 100) == (0, "")
        harmed = users.start(READER, "find", "tables", "data/tables/ticks", "-type", "f", "-writable", "-print",
                             "-exec", "sh", "-c", harm, "{}", ";").communicate(timeout=60)[0]
        assert {"tables/ticks.cursors", "tables/totals.cursors"} <= set(harmed.split())
    assert follower.communicate(timeout=60)[0] == "sym,total\n" + "".join(f"A,{n + 1}\n" for n in range(300))
    assert users.run(OWNER, "exec", "--format", "csv", "-c", "select count(*) from totals") == (0, "count\n300\n")
    assert users.processes() == before


def test_a_worker_s_crash_does_not_undo_a_revocation(users):
    users.start_agent(f'{TABLE}grant("{READER}", TABLE_READ, "ticks")')
    assert users.run(OWNER, "exec", "-c", f'revoke("{READER}", TABLE_READ, "ticks")') == (0, "")
    os.kill(users.processes()["worker"], signal.SIGKILL)
    deadline = time.monotonic() + 30
    while users.run(OWNER, "exec", "-c", "1") != (0, "1\n"):
        assert time.monotonic() < deadline
    status, printed = users.run(READER, "sub", "ticks", "--count", "0")
    assert status == 1 and "Permission denied" in printed


def test_a_reader_sees_the_status_of_its_tables_and_cannot_start_an_agent(users):
    users.start_agent(f'{TABLE}grant("{READER}", TABLE_READ, "ticks")')
    status, printed = users.run(READER, "status", "--format", "jsonl")
    assert status == 0 and {json.loads(line)["table"] for line in printed.splitlines()} == {"ticks"}
    assert "an agent whose files are another user's" in users.run(READER, "status")[1]
    status, printed = users.run(READER, "agent")
    assert status == 1 and "agent: Permission denied" in printed
