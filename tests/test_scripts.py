"""Each tests/scripts/AREA/NAME.dos prints exactly NAME.csv, or is refused with each line of NAME.err."""

from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parent / "scripts").glob("*/*.dos"))


@pytest.mark.parametrize("executor", ["compiled", "interpreted"])
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_script(eddy, script, executor):
    refusal = script.with_suffix(".err")
    eddy.folder = script.parent
    done = eddy("run", "--format", "csv", script.name, status=int(refusal.exists()), env={"EDDY_EXECUTOR": executor})
    if refusal.exists():
        for line in refusal.read_text().splitlines():
            assert line in done.stderr
    else:
        assert done.stdout == script.with_suffix(".csv").read_text()
