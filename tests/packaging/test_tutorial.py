"""The tutorial, followed from top to bottom."""

import re
import subprocess

STEP = re.compile(r"(?:Save this as `([\w.]+)`:\n\n```\w+|```console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def test_each_command_prints_what_is_shown(eddy):
    env = dict(eddy.env, PATH=f"{eddy.build}:{eddy.env['PATH']}",
               PKG_CONFIG_PATH=str(eddy.build / "meson-uninstalled"))
    printed = ""
    for file, text in STEP.findall((eddy.root / "docs/tutorial.md").read_text()):
        if file:
            eddy.write(file, text)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            if command.endswith("&"):
                assert "ready" in eddy.spawn(*command.split()[:-1], env=env).stdout.readline()
                continue
            printed = subprocess.check_output(command, shell=True, cwd=eddy.folder, env=env, text=True, timeout=60)
            assert printed == shown, command
    assert printed.startswith("buy")
