"""Fixtures for the tests that drive real processes."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from eddy_rig import Eddy

# A shell starts a background job with SIGINT ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def eddy(tmp_path):
    namespace = Path(tempfile.mkdtemp(prefix="eddy-test-", dir="/dev/shm"))
    program = Eddy(tmp_path, namespace)
    yield program
    program.close()
    shutil.rmtree(namespace, ignore_errors=True)
