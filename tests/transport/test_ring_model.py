"""Spin explores every interleaving of the ring's protocol, and must find the fault in each weakened form of it."""

import subprocess
from pathlib import Path

import pytest


def explore(folder, name, *macros):
    model = Path(__file__).with_name(f"{name}.pml")
    subprocess.run(["spin", *(f"-D{macro}" for macro in macros), "-a", model], cwd=folder, check=True)
    subprocess.run(["cc", "-w", "-DSAFETY", "-o", "pan", "pan.c"], cwd=folder, check=True)
    report = subprocess.run(["./pan", "-n", "-w21"], cwd=folder, capture_output=True, text=True).stdout
    assert "depth too small" not in report
    return report


@pytest.mark.parametrize("model", [("ring",), ("ring", "LOSSY"), ("favour",)])
def test_the_protocol_holds_whoever_dies_at_any_step(tmp_path, model):
    report = explore(tmp_path, *model)
    assert "errors: 0" in report and "Search not completed" not in report, report


@pytest.mark.parametrize("model, fault", [
    (("ring", "NO_UNSTAMP"), "assertion violated"),
    (("ring", "NO_RESCAN"), "assertion violated"),
    (("ring", "NO_TAKEOVER"), "invalid end state"),
    (("ring", "LOSSY", "NO_RECHECK"), "assertion violated"),
    (("favour", "NO_MARK"), "assertion violated"),
    (("favour", "NO_BARRIER"), "assertion violated"),
    (("favour", "NO_WAIT"), "assertion violated"),
    (("favour", "NO_REPAIR"), "assertion violated"),
    (("favour", "NO_REAPING"), "invalid end state"),
])
def test_the_model_notices_a_missing_step(tmp_path, model, fault):
    assert f"pan:1: {fault}" in explore(tmp_path, *model)
