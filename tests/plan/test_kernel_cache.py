"""The compiler and the cache of kernels, as a user's machine may have them."""

import os
import stat

import pytest

SCRIPT = """
t = table(`a`b`a as sym, 1.5 2.5 4.0 as px)
out = table(1:0, `sym`y, [SYMBOL, DOUBLE])
createReactiveStateEngine(`one, <cumsum(px)>, t, out, `sym).append!(t)
createReactiveStateEngine(`two, <prev(px)>, t, out, `sym).append!(t)
select * from out
"""
RESULT = "sym,y\na,1.5\nb,2.5\na,5.5\na,\nb,\na,1.5\n"


@pytest.fixture
def cache(eddy):
    """An empty cache, and a compiler that counts its runs."""
    compiler = eddy.folder / "counting-cc"
    compiler.write_text(f'#!/bin/sh\necho >> "{eddy.folder}/runs"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    (eddy.folder / "runs").touch()
    eddy.env.update(XDG_CACHE_HOME=str(eddy.folder / "a $cache; of mine"), CC=str(compiler))
    eddy.env.pop("EDDY_EXECUTOR", None)
    return eddy.folder / "a $cache; of mine" / "eddy"


def compiler_runs(eddy):
    return len((eddy.folder / "runs").read_text())


def run_quietly(eddy, **options):
    done = eddy.run(SCRIPT, **options)
    assert (done.stdout, done.stderr) == (RESULT, "")


def test_a_kernel_is_compiled_once_into_a_private_cache_and_again_if_damaged(eddy, cache):
    run_quietly(eddy)
    run_quietly(eddy)
    assert compiler_runs(eddy) == 2
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    first, second = cache.iterdir()
    os.truncate(first, first.stat().st_size // 2)
    second.write_bytes(second.read_bytes().replace(b"eddy_kernel_step", b"eddy_kernel_stop"))
    run_quietly(eddy)
    assert compiler_runs(eddy) == 4


def test_other_flags_make_other_kernels_and_unused_ones_are_removed(eddy, cache):
    run_quietly(eddy)
    used, unused = cache.iterdir()
    os.utime(unused, (0, 0))
    run_quietly(eddy, env={"CC": eddy.env["CC"] + " -ffast-math"})
    assert compiler_runs(eddy) == 4
    assert used.exists() and not unused.exists()


def test_concurrent_writers_leave_one_whole_library_for_each_kernel(eddy, cache):
    script = eddy.write("script.dos", SCRIPT)
    for process in [eddy.spawn(eddy.program, "run", "--format", "csv", script) for _ in range(6)]:
        assert process.communicate(timeout=120) == (RESULT, "")
    assert [path.suffix for path in cache.iterdir()] == [".so", ".so"]
    runs = compiler_runs(eddy)
    run_quietly(eddy)
    assert compiler_runs(eddy) == runs


@pytest.mark.parametrize("compiler, cause", [("no-such-cc", "there is no C compiler 'no-such-cc'"),
                                             ("false", "'false' failed"), ("true", "left no library")])
def test_without_a_working_compiler_all_is_interpreted_and_that_is_said_once(eddy, cache, compiler, cause):
    done = eddy.run(SCRIPT, env={"CC": compiler})
    assert done.stdout == RESULT
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1
    assert not list(cache.glob("*"))


def test_a_cache_that_others_can_write_is_not_used(eddy, cache):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    done = eddy.run(SCRIPT)
    assert done.stdout == RESULT
    assert "only you can write" in done.stderr
    assert compiler_runs(eddy) == 0


def test_the_executor_can_be_chosen(eddy, cache):
    run_quietly(eddy, env={"EDDY_EXECUTOR": "interpreted"})
    assert compiler_runs(eddy) == 0
    assert "not 'fast'" in eddy.run(SCRIPT, env={"EDDY_EXECUTOR": "fast"}, status=1).stderr
