"""The package under test is the one in the build folder. An interpreter cannot load a sanitized build's."""

import os
import sys
from pathlib import Path

import pytest

PACKAGE = Path(os.environ.get("EDDY_BUILD", Path(__file__).parents[2] / "build")).resolve() / "python"
sys.path.insert(0, str(PACKAGE))


@pytest.fixture(autouse=True)
def program(eddy, monkeypatch):
    """The `eddy` fixture under another name, with this process in its namespace."""
    eddy.env["PYTHONPATH"] = str(PACKAGE)
    for name in ("EDDY_DIR", "EDDY_DATA", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, eddy.env[name])
    return eddy
