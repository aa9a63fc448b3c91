"""grant, deny and revoke in scripts, with an agent and its clients as three unprivileged users."""

import os
import shutil
import subprocess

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


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become other users")
def test_users_get_what_the_script_grants_and_no_more(eddy):
    home = eddy.namespace
    os.chown(home, OWNER, OWNER)
    home.chmod(0o755)
    program = shutil.copy(eddy.program, home)  # the build folder may be private
    script = home / "feed.dos"
    script.write_text(f'{TABLE}addAccessControl(ticks)\n'
                      f'grant("{READER}", TABLE_READ, ["ticks"])\ngrant("{FEED}", TABLE_WRITE, "*")\n')
    script.chmod(0o644)
    env = {**eddy.env, "EDDY_DIR": str(home / "tables"), "EDDY_DATA": str(home / "data")}

    def start(user, *args):
        return subprocess.Popen([program, *args], user=user, group=user, extra_groups=[], env=env, cwd=home, text=True,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def run(user, *args, rows=""):
        process = start(user, *args)
        printed = process.communicate(rows, timeout=60)[0]
        return process.returncode, printed

    eddy.started.append(start(OWNER, "agent", script))
    assert any("ready" in line for line in eddy.started[-1].stdout)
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
