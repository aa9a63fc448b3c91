"""The agent's rig, which lies in another folder."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "agent"))

from agent_rig import SUMS, agents_fixture, assert_counted, count_up, wait_for  # noqa: E402, F401
