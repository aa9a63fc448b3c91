"""Spin explores every interleaving of the ring's protocol, and must find the fault in each weakened form of it."""

import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("ring.pml")


def explore(folder, *macros):
    subprocess.run(["spin", *(f"-D{macro}" for macro in macros), "-a", MODEL], cwd=folder, check=True)
    subprocess.run(["cc", "-w", "-DSAFETY", "-o", "pan", "pan.c"], cwd=folder, check=True)
    report = subprocess.run(["./pan", "-n", "-w21"], cwd=folder, capture_output=True, text=True).stdout
    assert "depth too small" not in report
    return report


@pytest.mark.parametrize("macros", [(), ("LOSSY",)])
def test_the_protocol_holds_whoever_dies_at_any_step(tmp_path, macros):
    report = explore(tmp_path, *macros)
    assert "errors: 0" in report and "Search not completed" not in report, report


@pytest.mark.parametrize("macros, fault", [
    (("NO_UNSTAMP",), "assertion violated"),
    (("NO_RESCAN",), "assertion violated"),
    (("NO_TAKEOVER",), "invalid end state"),
    (("LOSSY", "NO_RECHECK"), "assertion violated"),
])
def test_the_model_notices_a_missing_step(tmp_path, macros, fault):
    assert f"pan:1: {fault}" in explore(tmp_path, *macros)
