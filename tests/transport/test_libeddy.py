"""libeddy as users build against it and load it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
STRICT = ["-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
TICKS = "0 187.5\n1 188.5\n2 189.5\n"


def output(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def library(eddy):
    path = eddy.build / "sdk" / "libeddy.so"
    if "libasan" in output("readelf", "-d", path):
        pytest.skip("users link the optimised library")
    return path


def build_and_run(eddy, *compile_command, link=()):
    env = {**os.environ, "PKG_CONFIG_PATH": str(eddy.build / "meson-uninstalled")}
    flags = output("pkg-config", "--cflags", *([] if link else ["--libs"]), "eddy", env=env).split()
    output(*compile_command, *STRICT, *flags, *link, "-o", eddy.folder / "user")
    return output(eddy.folder / "user", env=eddy.env)


def test_strict_c11_builds_with_pkg_config(eddy, library):
    assert build_and_run(eddy, "cc", "-std=c11", HERE / "user.c") == TICKS


def test_the_static_library_needs_only_what_reading_a_log_does(eddy, library):
    link = [library.with_suffix(".a"), "-llz4", "-lxxhash"]
    assert build_and_run(eddy, "cc", HERE / "user.c", link=link) == TICKS


def test_cpp17_handles_close_themselves_and_give_back_a_row_that_threw(eddy, library):
    printed = build_and_run(eddy, "c++", "-std=c++17", HERE / "user.cpp")
    assert printed == "1 there is no table 'orders'\n1 MSFT second\n2  \n1\n"


def test_it_exports_its_headers_and_nothing_else(eddy, library):
    headers = "".join(path.read_text() for path in (eddy.root / "sdk" / "include").rglob("*.h"))
    declared = set(re.findall(r"^\w.*?\b(eddy_\w+)\(", headers, re.MULTILINE))
    assert set(output("nm", "-D", "--defined-only", "-j", library).split()) == declared
    assert "[libeddy.so.1]" in output("readelf", "-d", library)


def test_it_never_ends_its_host(library):
    needed = {name.split("@")[0] for name in output("nm", "-D", "--undefined-only", "-j", library).split()}
    assert "malloc" in needed
    assert not needed & {"abort", "exit", "_exit", "__assert_fail", "kill"}


def test_it_leaves_the_signals_of_its_host_alone(eddy, library):
    build_and_run(eddy, "cc", HERE / "user.c")
    program = f"""if True:
        from ctypes import *
        def signals():
            return [line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
        before, eddy = signals(), CDLL({str(library)!r})
        opened = eddy.eddy_pub_open(b"ticks", None) and eddy.eddy_sub_open(b"ticks", None)
        print(bool(opened), signals() == before)"""
    assert output(sys.executable, "-c", program, env=eddy.env) == "True True\n"


def test_another_language_can_load_it_and_call_the_fast_paths(eddy, library):
    build_and_run(eddy, "cc", HERE / "user.c")
    program = f"""if True:
        from ctypes import *
        eddy = CDLL({str(library)!r})
        eddy.eddy_pub_open.restype = eddy.eddy_sub_open.restype = c_void_p
        eddy.eddy_claim.restype = eddy.eddy_next.restype = POINTER(c_int64)
        pub, sub = c_void_p(eddy.eddy_pub_open(b"ticks", None)), c_void_p(eddy.eddy_sub_open(b"ticks", None))
        eddy.eddy_claim(pub, c_int64(0))[0] = 42
        print(eddy.eddy_commit(pub), eddy.eddy_next(sub, c_int64(0))[0], eddy.eddy_offset(sub))"""
    assert output(sys.executable, "-c", program, env=eddy.env) == "0 42 3\n"
