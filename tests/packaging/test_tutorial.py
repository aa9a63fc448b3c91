"""The README's first steps and the tutorial, followed from top to bottom."""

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


def test_the_readmes_commands_work_when_pasted_at_once(eddy):
    readme = (eddy.root / "README.md").read_text()
    [(file, script)] = STEP.findall(readme)
    eddy.write(file, script)
    (eddy.folder / "build").symlink_to(eddy.build)
    commands = re.search(r"```sh\n(build/eddy agent.*?)```", readme, re.DOTALL)[1]
    printed = subprocess.check_output(["bash", "-ec", "trap 'kill $!; wait' EXIT\n" + commands], cwd=eddy.folder,
                                      env=eddy.env, text=True, timeout=60)
    assert re.search(r"AAPL\W+0.5", printed)
