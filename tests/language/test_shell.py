"""The shell, help, the function reference and modules, through the program."""

import os
import pty
import select
import signal
import time


def test_the_function_reference_is_current(eddy):
    made = eddy("help", "--reference").stdout
    assert made == (eddy.root / "docs/functions.md").read_text(), "run: eddy help --reference > docs/functions.md"
    assert "|  |" not in made, "a function has no summary"


def test_help_describes_a_function_or_offers_a_near_one(eddy):
    assert eddy("help", "mavg").stdout.startswith("mavg(X, window")
    assert "createReactiveStateEngine" in eddy("help").stdout
    assert "did you mean 'cumsum'" in eddy("help", "cumsun", status=1).stderr
    assert eddy.run("help(take)").stdout == eddy("help", "take").stdout


def test_the_shell_reads_on_while_a_statement_is_unfinished_and_survives_errors(eddy):
    typed = "def f(x) {\n  return x +\n 1\n}\nf(1)\nnothing\nhelp sort!\nx = [1,\n2]\nselect x from table(x)\nquit\n7\n"
    done = eddy("shell", "--format", "csv", input=typed, status=1)
    assert done.stdout == "2\n" + eddy("help", "sort!").stdout + "x\n1\n2\n"
    assert "no agent is running" in done.stderr
    assert "there is no variable 'nothing'" in done.stderr


def test_the_shell_talks_to_a_running_agent(eddy):
    agent = eddy.spawn(eddy.program, "agent", eddy.write("main.dos", "share table(1 2 as v) as held"))
    assert any("ready" in line for line in agent.stdout)
    done = eddy("shell", input="n = 10\nsum(held.v) + n\n")
    assert (done.stdout, done.stderr) == ("13\n", "")


def read_until(terminal, wanted):
    seen, deadline = b"", time.monotonic() + 20
    while wanted not in seen:
        assert select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0], seen
        seen += os.read(terminal, 1)


def test_on_a_terminal_it_keeps_a_history_and_an_interrupt_stops_only_the_statement(eddy):
    env = dict(eddy.env, XDG_STATE_HOME=str(eddy.folder), TERM="xterm")
    for typed in (b"6 * 7\n", b"\x10\x10\n"):  # the second time, two lines back in the history
        terminal, inside = pty.openpty()
        shell = eddy.spawn(eddy.program, "shell", "--local", stdin=inside, stdout=inside, stderr=inside, env=env)
        read_until(terminal, b"eddy> ")
        os.write(terminal, typed)
        read_until(terminal, b"42\r\neddy> ")
        os.write(terminal, b"print(100 + 11); do {} while (true)\n")
        read_until(terminal, b"111")
        shell.send_signal(signal.SIGINT)
        read_until(terminal, b"cancelled")
        read_until(terminal, b"eddy> ")
        os.write(terminal, b"quit\n")
        assert shell.wait(20) == 0
        os.close(terminal)
        os.close(inside)


def test_modules_are_found_beside_the_script_then_in_modules_then_on_the_path(eddy):
    for folder in ("modules/lib", "elsewhere"):
        (eddy.folder / folder).mkdir(parents=True)
    eddy.write("near.dos", "module near\nuse far\ndef abs(x): ::abs(x) + shift()\ndef both(): 1")
    eddy.write("modules/lib/deep.dos", "module lib::deep\ndef twice(x): 2 * abs(x)\ndef both(): 2")
    eddy.write("elsewhere/far.dos", "module far\nuse near\ndef shift(): 100")
    env = {"EDDY_MODULES": "missing:elsewhere"}
    script = "use near\nuse lib::deep\nprint([abs(-1), ::abs(-1), twice(-2), lib::deep::both(), near::both()])"
    assert eddy.run(script, env=env).stdout == "[101,1,4,2,1]\n"
    assert "'both' is in two modules" in eddy.run(script + "\nboth()", env=env, status=1).stderr
    assert "no function 'shift'" in eddy.run(script + "\nshift()", env=env, status=1).stderr
    assert "there is no module 'far'" in eddy.run(script, status=1).stderr
