"""Includes point one way between the layers."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BELOW = {
    "base": set(),
    "shm": {"base"},
    "ringbuf": {"base", "shm"},
    "sdk": {"base", "shm", "ringbuf"},
    "script": {"base"},
    "engines": {"base", "script"},
    "agent": {"base", "shm", "ringbuf", "sdk", "script", "engines", "bench"},  # `eddy bench` is bench/transport
    "python": {"base", "shm", "ringbuf", "sdk", "script", "engines", "agent"},
}


def layer_of(header):
    if header in ("eddy.h", "eddy.hpp"):
        return "sdk"
    if header.startswith("eddy/"):
        return next(ROOT.glob(f"*/include/{header}")).relative_to(ROOT).parts[0]
    top = header.split("/")[0]
    return top if "/" in header and (ROOT / top).is_dir() else None


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_includes_only_those_below_it(layer):
    sources = list((ROOT / layer).rglob("*.[ch]"))
    assert sources
    for source in sources:
        for header in re.findall(r'^#include [<"](.+?)[>"]', source.read_text(), re.MULTILINE):
            assert layer_of(header) in BELOW[layer] | {layer, None}, f"{source.relative_to(ROOT)} includes {header}"
